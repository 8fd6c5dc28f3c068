//! LLVM emits every read-modify-write as a relaxed one, so fences must carry its ordering.

use llvm_sys::core::{LLVMGetAtomicSyncScopeID, LLVMSetAtomicSyncScopeID};

use crate::llvm::{Builder, Module, Opcode, Ordering, Value, ffi};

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
            let fence = Builder::before(place).fence(ordering, false);
            ffi!(LLVMSetAtomicSyncScopeID(fence.0, LLVMGetAtomicSyncScopeID(update.0)));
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
