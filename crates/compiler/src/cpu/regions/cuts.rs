//! Chooses where regions start.

use rustc_hash::FxHashSet;

use crate::analysis::uniformity::Uniformity;
use crate::analysis::{Graph, NodeId, reverse_postorder};
use crate::cpu::tuning::build_time::{MAX_EXTRA_REGION_LENGTH, MAX_REGION_COPIES};
use crate::library::primitive;
use crate::llvm::{Block, Value};

pub struct Cuts {
    /// Each has one predecessor and no phi.
    pub blocks: Vec<Block>,
    /// Some work-items may end while others wait at a barrier. OpenCL forbids that, but GPUs let it
    /// pass and programs rely on it.
    pub has_divergent_barrier: bool,
}

/// The cut from which control comes to a block.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Entry,
    Start(NodeId),
    Barrier(NodeId),
    Several,
}

fn is_barrier(instruction: &Value) -> bool {
    instruction.is_call_to(&[primitive::BARRIER])
}

/// Cuts at each barrier. Also cuts where regions meet and the group is known to be together, which
/// keeps regions from overlapping: their total size stays linear in the kernel's.
pub fn make(graph: &Graph, uniformity: &Uniformity) -> Cuts {
    let barriers: Vec<Vec<Value>> = graph
        .blocks
        .iter()
        .map(|block| block.instructions().filter(is_barrier).collect())
        .collect();
    let mut holds_barrier = vec![false; graph.nodes.len()];
    let mut has_divergent_barrier = false;
    for block in (0..graph.blocks.len()).filter(|&block| !barriers[block].is_empty()) {
        graph.loops_around(block).for_each(|level| holds_barrier[level] = true);
        has_divergent_barrier |= !uniformity.flows[block].is_convergent;
    }

    let mut points = Vec::new();
    let mut follows_loop = vec![false; graph.blocks.len()];
    let mut leaving = Vec::with_capacity(graph.blocks.len());
    for (block, predecessors) in graph.block_predecessors().into_iter().enumerate() {
        let forward =
            predecessors.into_iter().filter(|&from| from < block).map(|from| leaving[from]);
        let mut origin = forward
            .reduce(|a, b| if a == b { a } else { Origin::Several })
            .unwrap_or(Origin::Entry);
        if graph.loop_at(block).is_some_and(|level| holds_barrier[level]) || follows_loop[block] {
            origin = Origin::Several;
        }
        if origin == Origin::Several
            && !has_divergent_barrier
            && uniformity.flows[block].is_convergent
        {
            origin = Origin::Start(block);
            points.extend(
                Some(graph.blocks[block].first_non_phi()).filter(|first| !is_barrier(first)),
            );
        }
        points.extend(&barriers[block]);
        // The test of a loop with barriers runs once for the group, apart from the code on either side.
        let level = graph.nodes[block].parent.filter(|&level| holds_barrier[level]);
        if level.is_some()
            && !has_divergent_barrier
            && uniformity.flows[block].is_convergent
            && !uniformity.flows[block].splits
        {
            let exits = graph
                .successors(block)
                .filter(|&to| graph.loops_around(to).all(|around| Some(around) != level));
            let terminator = graph.blocks[block].terminator();
            for exit in exits {
                follows_loop[exit] = true;
                points.extend(
                    Some(terminator).filter(|terminator| points.last() != Some(terminator)),
                );
            }
        }
        leaving.push(if barriers[block].is_empty() { origin } else { Origin::Barrier(block) });
    }

    for &point in &points {
        point.block().split_before(point);
    }
    let blocks = points.iter().map(|point| point.block()).collect();
    barriers.into_iter().flatten().for_each(Value::erase);
    Cuts { blocks, has_divergent_barrier }
}

/// With divergent barriers, there are no cuts but the barriers, and each barrier that can be skipped
/// puts all that follows it into one more region.
pub fn overlap_too_much(starts: &[Block]) -> bool {
    let length = |blocks: Vec<Block>| blocks.iter().flat_map(|it| it.instructions()).count();
    let cuts: FxHashSet<_> = starts.iter().collect();
    let most = MAX_REGION_COPIES * length(reverse_postorder(starts[0], |_| true))
        + MAX_EXTRA_REGION_LENGTH;
    let mut total = 0;
    starts.iter().any(|&start| {
        total += length(reverse_postorder(start, |block| !cuts.contains(&block)));
        total > most
    })
}
