//! Upper estimates of the time that a work-item takes on a GPU that is full of such work-items.

use crate::library::space;
use crate::llvm::{Opcode, Type, Value};

/// The unit of all costs: one instruction of each of a core's 64 warps, at the clock of an idle GPU.
pub const NANOSECONDS: u64 = 50;

/// Each lane misses the caches.
const GLOBAL_ACCESS: u64 = 200;
/// All lanes use one bank of local memory.
const LOCAL_ACCESS: u64 = 16;
/// All work-items on the GPU update one word.
const GLOBAL_ATOMIC: u64 = 5000;
/// A division, or a call of a primitive.
const LONG_OPERATION: u64 = 16;

pub fn of(instruction: Value) -> u64 {
    use Opcode::*;
    let is_local = |pointer: Value| pointer.ty().address_space() == space::LOCAL;
    let access = |pointer: Value, ty: Type| match pointer.ty().address_space() {
        space::PRIVATE if instruction.metadata("invariant.load").is_some() => 1,
        space::LOCAL => LOCAL_ACCESS * u64::from(ty.lanes().div_ceil(4)),
        _ => GLOBAL_ACCESS * u64::from(ty.lanes().div_ceil(4)),
    };
    let lanes = u64::from(instruction.ty().lanes());
    match instruction.opcode() {
        Some(LLVMLoad) => access(instruction.operand(0), instruction.ty()),
        Some(LLVMStore) => access(instruction.operand(1), instruction.operand(0).ty()),
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) if is_local(instruction.operand(0)) => {
            GLOBAL_ACCESS
        }
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => GLOBAL_ATOMIC,
        Some(LLVMFence) => GLOBAL_ACCESS,
        Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMFDiv | LLVMFRem) => {
            LONG_OPERATION * lanes
        }
        Some(LLVMCall) => match (instruction.assembly(), instruction.intrinsic()) {
            // Whatever has an address may be an atomic.
            (Some(text), _) => {
                text.matches(';').count() as u64 + text.matches('[').count() as u64 * GLOBAL_ATOMIC
            }
            (_, Some(name)) if name.contains("mem") => 4 * GLOBAL_ACCESS,
            (_, Some(_)) => 2 * lanes,
            _ => LONG_OPERATION,
        },
        Some(LLVMPHI | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => 0,
        _ => lanes,
    }
}
