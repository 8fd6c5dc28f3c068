//! `index-private-pointers`: turns a pointer that moves through one private array into an index.
//!
//! ```text
//! for (p = t; *p; p++) {}    =>    for (i = 0; t[i]; i++) {}
//! ```
//!
//! Only an array whose accesses all start from the array itself can be interleaved across work-items.
//!
//! Needs no analysis. Linear in the kernel.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{base_of, derivation};
use crate::cpu::kernel::Kernel;
use crate::llvm::{Builder, Layout, Opcode, Type, Value};

pub fn index(kernel: &mut Kernel) -> Result<()> {
    let (function, layout) = (kernel.function(), kernel.lowered.module.layout());
    let arrays: Vec<_> =
        function.entry().instructions().filter(|it| it.is(Opcode::LLVMAlloca)).collect();
    let mut has_changed = false;
    for array in arrays {
        let cursors = cursors_in(array).unwrap_or_default();
        has_changed |= !cursors.is_empty();
        replace(array, &cursors, layout);
    }
    if !has_changed {
        return Ok(());
    }
    function.instructions().into_iter().for_each(|it| fold_difference(it, layout));
    function.run_passes("instcombine<no-verify-fixpoint>,adce", Some(&kernel.machine))
}

/// Makes the difference of two pointers into one array that of their offsets. LLVM does not see
/// through the casts to the generic address space.
fn fold_difference(instruction: Value, layout: Layout) {
    let is_address = |it: Value| it.is(Opcode::LLVMPtrToInt) && it.ty() == Type::i64();
    if !instruction.is(Opcode::LLVMSub) || !instruction.operands().all(is_address) {
        return;
    }
    let pointers = [0, 1].map(|side| instruction.operand(side).operand(0));
    let [start, other] = pointers.map(|pointer| derivation(pointer).last());
    if start == other && start.is_some_and(|it| it.is(Opcode::LLVMAlloca)) {
        let builder = Builder::before(instruction);
        let [left, right] = pointers.map(|it| super::offset_from_start(&builder, layout, it));
        instruction.replace(builder.sub(left, right));
    }
}

/// The phis that point into the array. `None` if one may also point elsewhere.
fn cursors_in(array: Value) -> Option<Vec<Value>> {
    let (mut derived, mut pending, mut phis) = (FxHashSet::from_iter([array]), vec![array], vec![]);
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            let is_phi = user.is(Opcode::LLVMPHI);
            if (is_phi || base_of(user) == Some(pointer) && user.ty().is_ptr())
                && derived.insert(user)
            {
                pending.push(user);
                phis.extend(is_phi.then_some(user));
            }
        }
    }
    phis.iter().flat_map(|phi| phi.operands()).all(|it| derived.contains(&it)).then_some(phis)
}

fn replace(array: Value, cursors: &[Value], layout: Layout) {
    let offsets: FxHashMap<_, _> =
        cursors.iter().map(|&phi| (phi, Builder::before(phi).phi(Type::i64()))).collect();
    for phi in cursors {
        // Several edges from one block must bring the very same value.
        let mut brought = FxHashMap::default();
        for (pointer, from) in phi.incoming() {
            let offset = *brought.entry(from).or_insert_with(|| {
                let builder = Builder::before(from.terminator());
                let start = derivation(pointer).last().and_then(|it| offsets.get(&it).copied());
                let moved = super::offset_from_start(&builder, layout, pointer);
                start.map_or(moved, |start| builder.add(start, moved))
            });
            offsets[phi].add_incoming(offset, from);
        }
    }
    for phi in cursors {
        let builder = Builder::before(phi.block().first_non_phi());
        phi.replace(builder.pointer_cast(builder.offset(array, offsets[phi]), phi.ty()));
    }
}
