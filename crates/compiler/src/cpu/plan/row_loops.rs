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

/// Whether an access is scattered across the lanes, but contiguous from one iteration to the next.
fn walks_row(region: &VectorPlan, loop_id: NodeId, access: Value) -> bool {
    let layout = region.premises.layout;
    effects::address(access).is_some_and(|pointer| {
        let size = layout.store_size(effects::moved(access).ty()) as i64;
        !effects::is_per_item(access)
            && region.is_scattered(access)
            && likely_stride(&region.graph, loop_id, layout, pointer) == Some(size)
    })
}

/// Whether any loop, of whatever length, reads or writes along a row.
pub fn any(region: &VectorPlan) -> bool {
    region.graph.blocks.iter().zip(&region.graph.nodes).any(|(block, node)| {
        node.parent.is_some_and(|id| block.instructions().any(|it| walks_row(region, id, it)))
    })
}

/// Each such loop's latch, and the number of times to unroll it.
pub fn find(region: &VectorPlan) -> Vec<(Value, u32)> {
    let (graph, layout) = (&*region.graph, region.premises.layout);
    let row_loop = |(node, block): (NodeId, &crate::llvm::Block)| {
        let is_whole_loop = graph.successors(node).any(|to| to == node);
        if !is_whole_loop || block.instructions().nth(MAX_ROW_LOOP_LENGTH).is_some() {
            return None;
        }
        let loop_id = graph.loop_at(node)?;
        let reads_row = |it: &Value| it.is(Opcode::LLVMLoad) && walks_row(region, loop_id, *it);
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
