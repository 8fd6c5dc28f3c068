//! `balance-additions`: moves the additions of hashes and ciphers to the multiplier.
//!
//! Shifts, logic and sums of three all use one unit, which takes half of the instructions that an SM can
//! issue. The multiplier is idle in such code, and can add:
//!
//! ```text
//! (a ^ b) + c    =>    mad(a ^ b, one, c)
//! ```
//!
//! `one` comes from the launch block, so that the assembler cannot fold it. Sums of 64 bits stay, since it
//! would take their products apart again.
//!
//! Needs: to follow LLVM's optimiser. Linear in the kernel.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;

use crate::analysis::{Graph, NodeId};
use crate::llvm::{Builder, Opcode, Type, Value};
use crate::lower::read_block;
use crate::nvptx::tuning::{BALANCE_MAX_LOOP_LENGTH, BALANCE_MIN_OPERATIONS};

pub fn balance(function: Value) {
    let Some(graph) = Graph::new(function) else { return };
    let is_long = |&id: &NodeId| graph.instructions_in(id).nth(BALANCE_MAX_LOOP_LENGTH).is_some();
    let long_loops: Vec<_> = graph.loops().filter(is_long).collect();
    for (node, block) in graph.nodes.iter().zip(&graph.blocks) {
        if node.parent.is_some_and(|parent| long_loops.contains(&parent)) {
            continue;
        }
        let words: Vec<_> = block.instructions().filter(|it| it.ty() == Type::i32()).collect();
        let sums: Vec<_> = words.iter().copied().filter(|&it| is_sum_of_data(it)).collect();
        let operations = words.iter().map(|&it| half_operations(it)).sum::<usize>() / 2;
        // With more sums than that, the multiplier would be the busier unit.
        if operations < BALANCE_MIN_OPERATIONS.max(sums.len() * 3 / 4) || sums.is_empty() {
            continue;
        }
        let builder = Builder::before(sums[0]);
        let offset = offset_of!(LaunchHeader, local_size) as u32;
        let size = read_block(&builder, function.param(0), offset, Type::i32());
        let one = builder.intrinsic("umin", &[Type::i32()], &[size, Value::i32(1)]);
        for sum in sums {
            let (builder, operands) = (Builder::before(sum), [sum.operand(0), one, sum.operand(1)]);
            let text = "mad.lo.u32 $0, $1, $2, $3;";
            sum.replace(builder.inline_assembly(text, "=r,r,r,r", Type::i32(), &operands, false));
        }
    }
}

/// The code generator folds other sums into addresses, loop counters and rotations.
fn is_sum_of_data(instruction: Value) -> bool {
    let is_index = |user: &Value| {
        matches!(
            user.opcode(),
            Some(Opcode::LLVMGetElementPtr | Opcode::LLVMZExt | Opcode::LLVMSExt)
        )
    };
    let is_own_rotation =
        |term: Value| term.intrinsic().as_deref() == Some("fshl") && term.users().len() == 1;
    instruction.is(Opcode::LLVMAdd)
        && !instruction.has_no_signed_wrap()
        && !instruction.users().iter().any(is_index)
        && !instruction.operands().any(is_own_rotation)
}

/// One machine instruction does two logical operations.
fn half_operations(instruction: Value) -> usize {
    use Opcode::*;
    match (instruction.opcode(), instruction.intrinsic().as_deref()) {
        (Some(LLVMAnd | LLVMOr | LLVMXor), _) => 1,
        (Some(LLVMLShr | LLVMAShr), _) | (_, Some("fshl" | "fshr" | "bswap")) => 2,
        _ => 0,
    }
}
