//! Gives the remaining primitives their x86 meaning.

use ferrule_binary::code::X86Level;

use super::effects;
use crate::llvm::{Builder, IntPredicate, Module, Opcode, Ordering, RmwOp, Type, Value};
use crate::lower::{primitive, space};

#[derive(Clone, Copy)]
pub struct Estimate {
    instruction: &'static str,
}

impl Estimate {
    pub fn called_by(call: Value) -> Option<Self> {
        match call.callee()?.name().as_str() {
            primitive::ESTIMATE_RECIP => Some(Self { instruction: "rcp" }),
            primitive::ESTIMATE_RSQRT => Some(Self { instruction: "rsqrt" }),
            _ => None,
        }
    }

    /// A level uses one kind of instruction at all widths, so that they agree bit for bit.
    pub fn apply(self, builder: &Builder, level: X86Level, input: Value) -> Value {
        let (ty, name) = (input.ty(), self.instruction);
        if !ty.is_vector() {
            return builder.extract_element(
                self.apply(builder, level, builder.splat(input, 4)),
                Value::i32(0),
            );
        }
        let (lanes, bits) = (ty.lanes(), ty.lanes() * 32);
        if bits > level.vector_bytes() * 8 {
            let half = |first| {
                self.apply(builder, level, builder.shuffle(input, input, first..first + lanes / 2))
            };
            return builder.shuffle(half(0), half(lanes / 2), 0..lanes);
        }
        if level == X86Level::Avx512 {
            let all = Type::int(lanes.max(8)).const_int(-1);
            return builder.intrinsic(
                &format!("x86.avx512.{name}14.ps.{bits}"),
                &[],
                &[input, ty.zero(), all],
            );
        }
        let name = if lanes == 8 {
            format!("x86.avx.{name}.ps.256")
        } else {
            format!("x86.sse.{name}.ps")
        };
        builder.intrinsic(&name, &[], &[input])
    }
}

pub fn lower_primitives(module: &Module, level: X86Level) {
    for name in [primitive::ESTIMATE_RECIP, primitive::ESTIMATE_RSQRT] {
        for call in module.calls_to(name) {
            let result = Estimate::called_by(call)
                .map(|estimate| estimate.apply(&Builder::before(call), level, call.operand(0)));
            result.into_iter().for_each(|result| call.replace(result));
        }
    }
    for call in module.calls_to(primitive::CLOCK) {
        call.replace(Builder::before(call).intrinsic("readcyclecounter", &[], &[]));
    }
    // One thread runs a whole group, so only the wider fences are instructions.
    let fences = [
        (primitive::FENCE_DEVICE, true),
        (primitive::FENCE_SYSTEM, true),
        (primitive::FENCE_GROUP, false),
        (primitive::SUB_GROUP_BARRIER, false),
    ];
    for (name, is_wide) in fences {
        for call in module.calls_to(name) {
            if is_wide {
                Builder::before(call)
                    .fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, false);
            }
            call.erase();
        }
    }
}

/// Marks the atomics on local memory, while pointers still show where they come from.
pub fn mark_local_atomics(function: Value) {
    for instruction in function.instructions() {
        let Some(pointer) = effects::address(instruction).filter(|_| instruction.is_atomic())
        else {
            continue;
        };
        if let Some(local) =
            effects::derivation(pointer).find(|link| link.ty().address_space() == space::LOCAL)
        {
            let index = instruction.is(Opcode::LLVMStore).into();
            instruction
                .set_operand(index, Builder::before(instruction).pointer_cast(pointer, local.ty()));
        }
    }
}

/// No other thread sees a group's local memory, so its atomics are plain operations.
pub fn simplify_local_atomics(module: &Module) {
    for instruction in module.functions().flat_map(Value::instructions) {
        let Some(pointer) = effects::address(instruction) else { continue };
        if !instruction.is_atomic() || pointer.ty().address_space() != space::LOCAL {
            continue;
        }
        let builder = Builder::before(instruction);
        match instruction.opcode() {
            Some(Opcode::LLVMAtomicRMW) => {
                let old = builder.load(instruction.ty(), pointer);
                if let Some(new) =
                    update(&builder, instruction.rmw_op(), old, instruction.operand(1))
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
            _ => {
                // A plain access must have the default scope.
                crate::llvm::ffi!(llvm_sys::core::LLVMSetAtomicSingleThread(instruction.0, 0));
                instruction.set_ordering(Ordering::LLVMAtomicOrderingNotAtomic);
            }
        }
    }
}

fn update(builder: &Builder, op: RmwOp, old: Value, operand: Value) -> Option<Value> {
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
