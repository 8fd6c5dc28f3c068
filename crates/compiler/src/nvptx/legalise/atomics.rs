//! `fence-atomics`: moves the ordering of each read-modify-write into fences, since LLVM's code generator
//! emits all of them as relaxed ones.
//!
//! ```text
//! atomicrmw add seq_cst    =>    fence seq_cst;  atomicrmw add monotonic;  fence acquire
//! ```
//!
//! The fences have the operation's scope. Needs nothing, and is linear in the module.

use crate::llvm::{Builder, Module, Opcode, Ordering, Value};

pub fn add_fences(module: &Module) {
    use Ordering::*;
    let instructions = module.functions().flat_map(Value::instructions);
    for update in instructions.filter(|instruction| instruction.is(Opcode::LLVMAtomicRMW)) {
        let (before, after) = match update.ordering() {
            LLVMAtomicOrderingAcquire => (None, true),
            LLVMAtomicOrderingRelease => (Some(LLVMAtomicOrderingRelease), false),
            LLVMAtomicOrderingAcquireRelease => (Some(LLVMAtomicOrderingRelease), true),
            order @ LLVMAtomicOrderingSequentiallyConsistent => (Some(order), true),
            _ => continue,
        };
        let fence = |place: Value, ordering| {
            Builder::before(place).fence(ordering, false).copy_sync_scope(update);
        };
        if let Some(ordering) = before {
            fence(update, ordering);
        }
        if let Some(next) = update.next().filter(|_| after) {
            fence(next, LLVMAtomicOrderingAcquire);
        }
        update.set_ordering(LLVMAtomicOrderingMonotonic);
    }
}
