//! Brings a warp together before its lanes exchange values.
//!
//! Ballots and shuffles act on the lanes that arrive together. After a loop that waits on memory the
//! GPU lets a warp go on in parts, so that alone would leave out lanes that are on their way.

use rustc_hash::FxHashMap;

use crate::llvm::{Block, Builder, Type, Value};
use crate::lower::primitive::{BALLOT, BARRIER, GATHER_LANES, SHUFFLE, SUB_GROUP_BARRIER};

/// Waits for every lane that has not ended.
pub fn gather_lanes(builder: &Builder) -> Value {
    builder.intrinsic("nvvm.bar.warp.sync", &[], &[Type::i32().const_int(-1)])
}

/// Gathers the lanes wherever each of them must either arrive once, or end without meeting another.
pub fn gather_where_safe(function: Value) {
    let blocks: Vec<Block> = function.blocks().collect();
    let places: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let first_call = |block: &Block, names: &[&str]| {
        let is_named = |callee: Value| names.contains(&callee.name().as_str());
        block.instructions().find(|call| call.callee().is_some_and(is_named))
    };
    let meetings = [BALLOT, BARRIER, GATHER_LANES, SHUFFLE, SUB_GROUP_BARRIER];
    let last = blocks.iter().rposition(|block| first_call(block, &meetings).is_some());
    let Some(mut last) = last else { return };
    let edges = blocks.iter().enumerate();
    let edges: Vec<_> =
        edges.flat_map(|(from, block)| block.successors().map(move |to| (from, to))).collect();
    let edges = edges.iter().map(|(from, to)| (*from, places[to]));
    // The blocks after `last` lead to no meeting.
    for (from, to) in edges.clone() {
        last = if to <= last { last.max(from) } else { last };
    }

    // How many edges skip or repeat each block, as the change from the block before.
    let mut detours = vec![0; blocks.len() + 1];
    for (from, to) in edges.filter(|&(_, to)| to <= last) {
        let passed = if from < to { from + 1..to } else { to..from + 1 };
        detours[passed.start] += 1;
        detours[passed.end] -= 1;
    }
    (1..detours.len()).for_each(|place| detours[place] += detours[place - 1]);
    let unavoidable = blocks.iter().zip(detours).filter(|(_, detours)| *detours == 0);
    for call in unavoidable.filter_map(|(block, _)| first_call(block, &[BALLOT, SHUFFLE])) {
        gather_lanes(&Builder::before(call));
    }
}
