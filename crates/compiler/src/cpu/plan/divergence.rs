//! Tells where the data, and not the ids, decides how many lanes are on. No estimate can know that.

use super::vector::VectorPlan;
use crate::analysis::uniformity::{Lanes, Reach};
use crate::analysis::{NodeId, effects};
use crate::llvm::{Opcode, Value};

/// Whether data decides how many iterations each work-item makes in a loop.
pub fn data_ends_loop(plan: &VectorPlan, in_loop: NodeId) -> bool {
    exits_on(plan, in_loop, |value| plan.uniformity.shape(value).lanes == Lanes::Any)
}

/// Whether a loop has accesses without a stride, and lanes may drift apart in it.
pub fn data_spreads_accesses(plan: &VectorPlan) -> bool {
    let has_no_stride = |value: Value| plan.uniformity.shape(value).lanes.stride().is_none();
    let drifts = |it| exits_on(plan, it, has_no_stride) || data_guards_loop(plan, it);
    plan.graph.blocks.iter().enumerate().any(|(node, block)| {
        block.instructions().filter_map(effects::address).any(has_no_stride)
            && plan.graph.loops_around(node).any(drifts)
    })
}

/// Whether only the lanes whose data passes a test enter a loop, as with a search's frontier.
fn data_guards_loop(plan: &VectorPlan, in_loop: NodeId) -> bool {
    let (graph, uniformity) = (&plan.graph, &plan.uniformity);
    let tests_data = |&from: &NodeId| {
        let test = graph.blocks.get(from).and_then(|block| block.terminator().condition());
        test.is_some_and(|test| {
            test.operands()
                .any(|it| it.ty() != test.ty() && uniformity.shape(it).lanes == Lanes::Any)
        })
    };
    let mut dominators = std::iter::successors(Some(in_loop), |&node| graph.nodes[node].dominator);
    dominators.any(|node| {
        uniformity.flows[node].reach == Reach::Some
            && graph.nodes[node].predecessors.iter().any(tests_data)
    })
}

/// Whether lanes leave a loop apart, by a test of a value that `is_data`.
fn exits_on(plan: &VectorPlan, in_loop: NodeId, is_data: impl Fn(Value) -> bool) -> bool {
    let graph = &plan.graph;
    let exits = (0..graph.blocks.len())
        .filter(|&block| graph.nodes[block].parent == Some(in_loop) && graph.nodes[block].leaves);
    let mut tests = exits.filter_map(|block| graph.blocks[block].terminator().condition());
    plan.uniformity.flows[in_loop].splits
        && tests.any(|test| {
            is_data(test) && (!test.is(Opcode::LLVMICmp) || test.operands().any(&is_data))
        })
}
