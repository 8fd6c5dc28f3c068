//! Keeps masks in 32-bit lanes on processors without mask registers.
//!
//! There, LLVM packs a vector of flags into 16-bit lanes wherever it crosses a block or meets another,
//! and unpacks it at each use.
//!
//! ```text
//! m = phi <8 x i1>; select(m, a, b)    =>    m = phi <8 x i32>; select(m < 0, a, b)
//! ```
//!
//! Needs no analysis. Linear in the function.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::analysis::reverse_postorder;
use crate::llvm::{Builder, IntPredicate, Opcode, Type, Value};

fn is_flags(ty: Type) -> bool {
    ty.is_vector() && ty.element() == Type::i1()
}

fn is_logic(instruction: Value) -> bool {
    use Opcode::*;
    is_flags(instruction.ty())
        && matches!(
            instruction.opcode(),
            Some(LLVMAnd | LLVMOr | LLVMXor | LLVMSelect | LLVMFreeze | LLVMPHI)
        )
}

pub fn widen(function: Value) -> Result<()> {
    let blocks = reverse_postorder(function.entry(), |_| true);
    let instructions: Vec<_> = blocks.iter().flat_map(|block| block.instructions()).collect();
    let builder = Builder::at_end(function.entry());
    let extend = |flags: Value| builder.resize_signed(flags, flags.ty().with_scalar(Type::i32()));
    let mut wide: FxHashMap<Value, Value> = FxHashMap::default();

    for &instruction in &instructions {
        builder.move_before(instruction);
        let operand = |index| {
            wide.get(&instruction.operand(index))
                .copied()
                .unwrap_or_else(|| extend(instruction.operand(index)))
        };
        if !is_logic(instruction) {
            for (index, flags) in (0..).zip(instruction.operands()) {
                if let Some(&lanes) = wide.get(&flags).filter(|_| !instruction.is(Opcode::LLVMPHI))
                {
                    let is_local_test = !is_logic(flags) && flags.block() == instruction.block();
                    if !is_local_test {
                        instruction.set_operand(
                            index,
                            builder.icmp(IntPredicate::LLVMIntSLT, lanes, lanes.ty().zero()),
                        );
                    }
                }
            }
            if let Some(next) = instruction.next().filter(|_| is_flags(instruction.ty())) {
                builder.move_before(next);
                wide.insert(instruction, extend(instruction));
            }
            continue;
        }
        let lanes = match instruction.opcode() {
            Some(Opcode::LLVMPHI) => builder.phi(instruction.ty().with_scalar(Type::i32())),
            Some(Opcode::LLVMFreeze) => builder.freeze(operand(0)),
            Some(Opcode::LLVMSelect) => {
                let test = if instruction.operand(0).ty().is_vector() {
                    operand(0)
                } else {
                    builder.splat(extend(instruction.operand(0)), instruction.ty().lanes())
                };
                // Unlike a select, `and` and `or` pass on the poison of lanes that are off.
                let frozen = |arm: Value| {
                    if arm.is_zero() || arm == arm.ty().const_int(-1) {
                        arm
                    } else {
                        builder.freeze(arm)
                    }
                };
                let [yes, no] = [operand(1), operand(2)].map(frozen);
                match (yes == yes.ty().const_int(-1), no.is_zero()) {
                    (true, _) => builder.or(test, no),
                    (_, true) => builder.and(test, yes),
                    _ => builder.or(builder.and(test, yes), builder.and(builder.not(test), no)),
                }
            }
            opcode => builder.binary(opcode.unwrap_or(Opcode::LLVMAnd), operand(0), operand(1)),
        };
        wide.insert(instruction, lanes);
    }

    let logic: Vec<_> =
        instructions.into_iter().filter(|&instruction| is_logic(instruction)).collect();
    for &phi in logic.iter().filter(|instruction| instruction.is(Opcode::LLVMPHI)) {
        for (flags, from) in phi.incoming() {
            builder.move_before(from.terminator());
            wide[&phi]
                .add_incoming(wide.get(&flags).copied().unwrap_or_else(|| extend(flags)), from);
        }
    }
    logic.iter().for_each(|instruction| instruction.replace_uses(instruction.ty().poison()));
    logic.into_iter().for_each(Value::erase);
    function.run_passes("dce", None)
}
