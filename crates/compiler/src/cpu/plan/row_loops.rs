//! Loops in which each work-item walks along memory of its own, such as a row of a matrix.
//!
//! Across work-items such loads are gathers. Unrolled, they become short runs that are read whole.

use crate::analysis::induction::likely_stride;
use crate::analysis::{NodeId, effects};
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
        let loop_id = graph.loop_at(node)?;
        let walks = |load: &Value| {
            load.is(Opcode::LLVMLoad)
                && !effects::is_per_item(*load)
                && region.is_scattered(*load)
                && likely_stride(graph, loop_id, layout, load.operand(0))
                    == Some(layout.store_size(load.ty()) as i64)
        };
        let size =
            block.instructions().filter(walks).map(|load| layout.store_size(load.ty())).min()?;
        (size < RUN).then(|| (block.terminator(), (RUN / size).min(8) as u32))
    };
    graph.blocks.iter().enumerate().filter_map(walk).collect()
}
