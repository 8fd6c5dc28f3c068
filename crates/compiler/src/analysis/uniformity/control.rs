//! Which work-items reach each node.

use crate::analysis::{Graph, NodeId};
use crate::llvm::Value;

/// The work-items at a node, relative to those at its dominator.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Reach {
    #[default]
    All,
    AllOrNone,
    Some,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    pub reach: Reach,
    /// Work-items may arrive by different edges, or from different iterations of a loop.
    pub blends: bool,
    /// Work-items may leave by different edges, or after different numbers of iterations.
    pub splits: bool,
    /// Every work-item that runs the function gets here together, or none does.
    pub is_convergent: bool,
}

pub fn flows(graph: &Graph, varies: impl Fn(Value) -> bool) -> Vec<Flow> {
    let mut flows = vec![Flow::default(); graph.nodes.len()];
    for (flow, block) in flows.iter_mut().zip(&graph.blocks) {
        flow.splits = block.terminator().condition().is_some_and(&varies);
    }

    // The nearest dominator that only some work-items reach; `None` where all in the scope do.
    let mut owner: Vec<Option<NodeId>> = vec![None; graph.nodes.len()];
    // A loop needs to know which of its inner loops split, so deep nodes go first.
    let mut deepest_first = graph.order.clone();
    deepest_first.sort_by_key(|&node| std::cmp::Reverse(graph.nodes[node].depth));
    for id in deepest_first {
        let node = &graph.nodes[id];
        if let Some(dominator) = node.dominator {
            let is_whole = |&from: &NodeId| !flows[from].splits && owner[from] == owner[dominator];
            let blends = !node.predecessors.iter().all(is_whole);
            flows[id].blends = blends;
            flows[id].reach = match (node.is_inevitable, blends) {
                (true, _) => Reach::All,
                (false, false) => Reach::AllOrNone,
                (false, true) => Reach::Some,
            };
            owner[id] = if flows[id].reach == Reach::Some { Some(id) } else { owner[dominator] };
        }
        if let Some(parent) = node.parent {
            flows[parent].splits |= node.leaves && (flows[id].splits || owner[id].is_some());
        }
    }

    for &id in &graph.order {
        let loop_is_whole = graph.nodes[id]
            .parent
            .is_none_or(|parent| flows[parent].is_convergent && !flows[parent].splits);
        flows[id].is_convergent = loop_is_whole && owner[id].is_none();
    }
    flows
}
