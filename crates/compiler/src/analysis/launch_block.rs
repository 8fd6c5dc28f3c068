//! Finds the loads from fixed places in the launch block, which holds a launch's sizes and arguments.
//!
//! ```text
//! %place = getelementptr i8, ptr %block, i64 128
//! %n = load i32, ptr %place                       =>     %n reads offset 128
//! ```
//!
//! Needs: an inlined kernel, whose first parameter is the block. Cost: linear in the block's uses.

use super::base_of;
use crate::llvm::{Layout, Opcode, Value};

/// The block's address, and each pointer that casts and constant offsets derive from it, with its
/// distance in bytes. A pointer comes after the one that it is derived from.
pub fn fixed_pointers(kernel: Value, layout: Layout) -> Vec<(Value, i64)> {
    let (mut pointers, mut done) = (vec![(kernel.param(0), 0_i64)], 0);
    while let Some(&(base, offset)) = pointers.get(done) {
        for derived in base.users().into_iter().filter(|&user| base_of(user) == Some(base)) {
            let step = match derived.is(Opcode::LLVMGetElementPtr) {
                true => derived.constant_offset(layout),
                false => Some(0),
            };
            pointers.extend(step.and_then(|step| Some((derived, offset.checked_add(step)?))));
        }
        done += 1;
    }
    pointers
}

/// Each load from a fixed place, with its offset. The caller may erase a load that it was given.
pub fn loads(kernel: Value, layout: Layout) -> impl Iterator<Item = (Value, u32)> {
    fixed_pointers(kernel, layout).into_iter().flat_map(|(pointer, offset)| {
        let loads = pointer.users().into_iter().filter(|user| user.is(Opcode::LLVMLoad));
        loads.filter_map(move |load| Some((load, offset.try_into().ok()?)))
    })
}
