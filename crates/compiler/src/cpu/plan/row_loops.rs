//! Finds the loops in which each work-item reads along a row of its own.
//!
//! Lanes are a row apart, so each iteration would gather. Four iterations together read 16 contiguous
//! bytes a lane, which one load and a transposition serve:
//!
//! ```text
//! for (k = 0; k < n; k++)           for (k = 0; k + 4 <= n; k += 4)
//!     s += a[id * n + k];     =>        v = vload4(0, a + id * n + k), s += v.x, s += v.y, ...
//! ```
//!
//! Needs: induction, and a [`VectorPlan`]. Linear in the region.

use crate::analysis::induction::likely_stride;
use crate::analysis::{NodeId, effects};
use crate::cpu::plan::vector::VectorPlan;
use crate::cpu::tuning::access::{MAX_ROW_LOOP_LENGTH, MAX_ROW_UNROLLING, ROW_RUN_BYTES};
use crate::llvm::{Opcode, Value};

/// Each such loop's latch, and the number of times to unroll it.
pub fn find(region: &VectorPlan) -> Vec<(Value, u32)> {
    let (graph, layout) = (&*region.graph, region.premises.layout);
    let row_loop = |(node, block): (NodeId, &crate::llvm::Block)| {
        let is_whole_loop = graph.successors(node).any(|to| to == node);
        if !is_whole_loop || block.instructions().nth(MAX_ROW_LOOP_LENGTH).is_some() {
            return None;
        }
        let loop_id = graph.loop_at(node)?;
        let reads_row = |load: &Value| {
            load.is(Opcode::LLVMLoad)
                && !effects::is_per_item(*load)
                && region.is_scattered(*load)
                && likely_stride(graph, loop_id, layout, load.operand(0))
                    == Some(layout.store_size(load.ty()) as i64)
        };
        let size = block
            .instructions()
            .filter(reads_row)
            .map(|load| layout.store_size(load.ty()))
            .min()?;
        (size < ROW_RUN_BYTES)
            .then(|| (block.terminator(), (ROW_RUN_BYTES / size).min(MAX_ROW_UNROLLING) as u32))
    };
    graph.blocks.iter().enumerate().filter_map(row_loop).collect()
}
