//! Brings the lanes of a sub-group together before its functions, and tells them which lanes take part.
//!
//! Lanes may be anywhere in the kernel, so each *meeting* waits until all of them have ended or are at
//! some meeting. Those at the lowest *position* then go on, and learn who they are. Positions follow
//! the flow of control, so lanes that took different branches reconverge where the branches do:
//!
//! ```text
//! if (c) x = shuffle(x);            if (c) { lanes = meet(3); x = shuffle(lanes, x); }
//! y = ballot(x);             =>     lanes = meet(5); y = ballot(lanes, x);
//! ```
//!
//! Some lane always goes on, so lanes cannot deadlock, whichever functions each of them reaches. A
//! barrier has the highest position: no lane waits at one while another waits for that lane.
//!
//! Needs: the control-flow graph, if the function has one. Cost: a sort of the blocks, each of which is
//! looked at once for each loop around it.

use rustc_hash::FxHashMap;

use super::{LOOP, MEET, call};
use crate::analysis::{Graph, reverse_postorder};
use crate::library::primitive::{BALLOT, BARRIER, GATHER_LANES, SHUFFLE, SUB_GROUP_BARRIER};
use crate::llvm::{Block, Builder, Module, Type, Value};

/// The position of a lane that has stopped.
pub const STOPPED: u32 = 0;
/// The position of the meeting before a barrier.
pub const AT_BARRIER: u32 = u32::MAX - 1;

/// The primitives in which the lanes of a sub-group take part together.
const EXCHANGES: [&str; 4] = [BALLOT, SHUFFLE, SUB_GROUP_BARRIER, GATHER_LANES];

/// Returns each call of a sub-group's primitive, with the lanes that take part in it.
pub fn arrange(module: &Module, function: Value) -> Vec<(Value, Value)> {
    let has = |block: Block, names: &[&str]| block.instructions().any(|it| it.is_call_to(names));
    if !function.blocks().any(|block| has(block, &EXCHANGES)) {
        return Vec::new();
    }
    let meet = |before: Value, position: u32| {
        call(module, &Builder::before(before), MEET, Type::i32(), &[Value::i32(position)])
    };
    let graph = Graph::new(function);
    let blocks = match &graph {
        Some(graph) => with_loops_together(graph),
        None => reverse_postorder(function.entry(), |_| true),
    };

    // The odd positions are those of blocks, and the even ones those of loops' ends.
    let position = |place: usize| 2 * place as u32 + 1;
    if let Some(graph) = &graph {
        // For each loop: whether it has exchanges, its last block that waits, and its last block.
        let mut loops = FxHashMap::<_, (bool, Option<Block>, usize)>::default();
        for (place, &block) in blocks.iter().enumerate() {
            let exchanges = has(block, &EXCHANGES);
            let waiting = (exchanges || has(block, &[BARRIER])).then_some(block);
            for around in graph.loops_around(graph.node_of(block)) {
                let facts = loops.entry(around).or_default();
                *facts = (facts.0 || exchanges, waiting.or(facts.1), place);
            }
        }
        for (node, (exchanges, last_waiting, end)) in loops {
            // A lane that skips the last meeting of an iteration must not start the next one alone.
            let unavoidable = graph.blocks_of_each_iteration(node);
            if exchanges && last_waiting.is_some_and(|last| !unavoidable.contains(&last)) {
                let first = graph.header(node).first_non_phi();
                meet(
                    first.next().filter(|_| first.is_call_to(&[LOOP])).unwrap_or(first),
                    position(end) + 1,
                );
            }
        }
    }

    let mut exchanges = Vec::new();
    for (place, block) in blocks.into_iter().enumerate() {
        let mut lanes = None;
        for instruction in block.instructions().collect::<Vec<_>>() {
            if instruction.is_call_to(&[BARRIER]) {
                meet(instruction, AT_BARRIER);
                lanes = None;
            } else if instruction.is_call_to(&EXCHANGES) {
                let lanes = *lanes.get_or_insert_with(|| meet(instruction, position(place)));
                exchanges.push((instruction, lanes));
            }
        }
    }
    exchanges
}

/// The blocks in topological order, with nothing between those of one loop.
fn with_loops_together(graph: &Graph) -> Vec<Block> {
    let mut blocks = graph.blocks.clone();
    blocks.sort_by_cached_key(|&block| {
        let node = graph.node_of(block);
        let mut path: Vec<_> =
            graph.loops_around(node).map(|around| graph.nodes[around].header).collect();
        path.reverse();
        path.push(node);
        path
    });
    blocks
}
