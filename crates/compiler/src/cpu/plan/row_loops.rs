//! Loops in which each work-item walks along memory of its own, such as a row of a matrix.
//!
//! Across work-items such loads are gathers. Unrolled, they become short runs that are read whole.

use crate::analysis::{Graph, NodeId, effects};
use crate::cpu::plan::vector::VectorPlan;
use crate::llvm::{Opcode, Value};

/// The bytes of a run.
const RUN: u64 = 16;

/// Longer loops gain too little for the code that unrolling adds.
const MAX_LOOP_LENGTH: usize = 40;

/// Each such loop's latch, and the passes that make a run.
pub fn find(region: &VectorPlan) -> Vec<(Value, u32)> {
    let (graph, layout) = (&*region.graph, region.premises.layout);
    let walk = |(node, block): (NodeId, &crate::llvm::Block)| {
        let is_whole_loop = graph.successors(node).any(|to| to == node);
        if !is_whole_loop || block.instructions().nth(MAX_LOOP_LENGTH).is_some() {
            return None;
        }
        let walks = |load: &Value| {
            load.is(Opcode::LLVMLoad)
                && !effects::is_per_item(*load)
                && region.is_scattered(*load)
                && step(graph, node, region, load.operand(0), 0)
                    == Some(layout.store_size(load.ty()) as i64)
        };
        let size =
            block.instructions().filter(walks).map(|load| layout.store_size(load.ty())).min()?;
        (size < RUN).then(|| (block.terminator(), (RUN / size).min(8) as u32))
    };
    graph.blocks.iter().enumerate().filter_map(walk).collect()
}

/// What one pass through the loop that is block `node` adds to a value.
fn step(graph: &Graph, node: NodeId, region: &VectorPlan, value: Value, depth: u32) -> Option<i64> {
    use Opcode::*;
    if !value.is_instruction() || value.block() != graph.blocks[node] {
        return Some(0);
    }
    let of = |value| (depth < 8).then(|| step(graph, node, region, value, depth + 1)).flatten();
    match value.opcode()? {
        LLVMPHI => {
            let next = value.incoming().find(|edge| edge.1 == graph.blocks[node])?.0;
            match next.opcode().filter(|_| next.operand(0) == value)? {
                LLVMAdd => next.operand(1).as_int(),
                LLVMGetElementPtr => Some(next.gep_terms(region.premises.layout))
                    .filter(|terms| terms.1.is_empty())
                    .map(|terms| terms.0),
                _ => None,
            }
        }
        LLVMAdd | LLVMOr => of(value.operand(0))?.checked_add(of(value.operand(1))?),
        LLVMSExt | LLVMZExt | LLVMAddrSpaceCast => of(value.operand(0)),
        LLVMGetElementPtr => {
            let mut terms = value.gep_terms(region.premises.layout).1.into_iter();
            terms.try_fold(of(value.operand(0))?, |sum, (index, scale)| {
                sum.checked_add(of(index)?.checked_mul(scale)?)
            })
        }
        _ => None,
    }
}
