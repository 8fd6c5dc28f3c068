//! Removes what LLVM was told of one work-item, and would be wrong or unproved for many.
//!
//! These passes need no analysis but roots, and are linear in the kernel.

use crate::analysis::{Root, Roots, effects};
use crate::llvm::{Opcode, Value};
use crate::lower::aliasing;

/// Removes hints that describe one work-item's run, and would be wrong or in the way for many:
/// lifetimes, assumptions, prefetches, and the alias scopes of `restrict`.
pub fn drop_per_item(function: Value) {
    for instruction in function.instructions() {
        let is_hint = instruction.intrinsic().is_some_and(|name| {
            ["lifetime.", "assume", "experimental.noalias", "prefetch", "donothing"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        });
        if is_hint {
            instruction.erase();
        } else {
            aliasing::keep_only_root_scopes(instruction);
        }
    }
}

/// Host pointers often lack their type's alignment, and aligned vector moves would trap on them.
/// So `align 64` becomes `align 8`.
pub fn drop_alignment(function: Value) {
    for instruction in function.instructions() {
        if effects::address(instruction).is_some() && !instruction.is_atomic() {
            instruction.with_align(instruction.align().min(8));
        } else if instruction.intrinsic().is_some_and(|name| name.starts_with("mem")) {
            (0..2).for_each(|index| instruction.remove_param_attribute(index, "align"));
        }
    }
}

/// An offset that is `inbounds` is taken to fit an int, since the launch's allocations are small. That
/// is not known of memory that the kernel finds by itself, such as the host's, so its offsets lose the flag.
pub fn drop_bounds(function: Value, roots: &Roots) {
    let offsets = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMGetElementPtr));
    offsets.filter(|&gep| roots.of(gep) == Root::Unknown).for_each(Value::forget_bounds);
}
