//! `order-atomics`: keeps other accesses on their side of each atomic update, where the processor would not.
//!
//! OpenCL 1's atomics order nothing, yet programs build locks and flags of them alone, and those work on x86-64:
//!
//! ```text
//! atomicrmw xchg monotonic    =>    atomicrmw xchg acq_rel
//! ```
//!
//! Needs: the atomics on local memory to be plain by now. Linear in the function.

use crate::llvm::{Opcode, Ordering, Value};

pub fn strengthen(function: Value) {
    for update in function.instructions() {
        if update.is(Opcode::LLVMAtomicCmpXchg) {
            update.order_exchange();
        } else if update.is(Opcode::LLVMAtomicRMW)
            && update.ordering() == Ordering::LLVMAtomicOrderingMonotonic
        {
            update.set_ordering(Ordering::LLVMAtomicOrderingAcquireRelease);
        }
    }
}
