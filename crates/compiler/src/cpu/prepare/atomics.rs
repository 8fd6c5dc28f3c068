//! Makes the atomics on local memory plain operations, since only one thread sees it.
//!
//! ```text
//! atomic_inc(local_bins + i);    =>    local_bins[i]++;
//! ```
//!
//! The marks are set on the work-item's code, and [`lower_local`] follows them once it is vectorised.
//! Needs no analysis. Linear in the kernel.

use crate::analysis::{derivation, effects};
use crate::library::space;
use crate::llvm::{Builder, IntPredicate, Opcode, RmwOp, Value};

/// Marks the atomics on local memory, while pointers still show where they come from.
pub fn mark_local(function: Value) {
    for instruction in function.instructions() {
        let Some(pointer) = effects::address(instruction).filter(|_| instruction.is_atomic())
        else {
            continue;
        };
        if let Some(local) = derivation(pointer).find(|&link| is_local(link)) {
            let index = instruction.is(Opcode::LLVMStore).into();
            instruction
                .set_operand(index, Builder::before(instruction).pointer_cast(pointer, local.ty()));
        }
    }
}

fn is_local(pointer: Value) -> bool {
    pointer.ty().address_space() == space::LOCAL
}

pub fn lower_local(function: Value) {
    for instruction in function.instructions() {
        let pointer = effects::address(instruction).filter(|_| instruction.is_atomic());
        pointer.filter(|&it| is_local(it)).inspect(|&it| make_plain(instruction, it));
    }
}

fn make_plain(instruction: Value, pointer: Value) {
    let builder = Builder::before(instruction);
    match instruction.opcode() {
        Some(Opcode::LLVMAtomicRMW) => {
            let old = builder.load(instruction.ty(), pointer);
            if let Some(new) = updated(&builder, instruction.rmw_op(), old, instruction.operand(1))
            {
                builder.store(new, pointer);
                instruction.replace(old);
            }
        }
        Some(Opcode::LLVMAtomicCmpXchg) => {
            let old = builder.load(instruction.operand(1).ty(), pointer);
            let matches = builder.icmp(IntPredicate::LLVMIntEQ, old, instruction.operand(1));
            builder.store(builder.select(matches, instruction.operand(2), old), pointer);
            instruction.replace(builder.insert_value(
                builder.insert_value(instruction.ty().poison(), old, 0),
                matches,
                1,
            ));
        }
        _ => instruction.make_non_atomic(),
    }
}

/// What an update makes of the value `old`.
pub fn updated(builder: &Builder, op: RmwOp, old: Value, operand: Value) -> Option<Value> {
    use RmwOp::*;
    let binary = |opcode| builder.binary(opcode, old, operand);
    let intrinsic = |name| builder.intrinsic(name, &[old.ty()], &[old, operand]);
    Some(match op {
        LLVMAtomicRMWBinOpXchg => operand,
        LLVMAtomicRMWBinOpAdd => binary(Opcode::LLVMAdd),
        LLVMAtomicRMWBinOpSub => binary(Opcode::LLVMSub),
        LLVMAtomicRMWBinOpAnd => binary(Opcode::LLVMAnd),
        LLVMAtomicRMWBinOpOr => binary(Opcode::LLVMOr),
        LLVMAtomicRMWBinOpXor => binary(Opcode::LLVMXor),
        LLVMAtomicRMWBinOpFAdd => binary(Opcode::LLVMFAdd),
        LLVMAtomicRMWBinOpFSub => binary(Opcode::LLVMFSub),
        LLVMAtomicRMWBinOpMax => intrinsic("smax"),
        LLVMAtomicRMWBinOpMin => intrinsic("smin"),
        LLVMAtomicRMWBinOpUMax => intrinsic("umax"),
        LLVMAtomicRMWBinOpUMin => intrinsic("umin"),
        _ => return None,
    })
}
