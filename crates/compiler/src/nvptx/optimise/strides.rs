//! Finds the short loops that wait for one load in each round, such as those that step through a
//! buffer by the size of the range. LLVM leaves them rolled, because counting their rounds takes a
//! division. Unrolled, they have several loads in flight.

use super::coarsen::is_global_load;
use crate::analysis::Graph;
use crate::analysis::induction::Counter;
use crate::llvm::{Block, Value};
use crate::nvptx::tuning::{LOAD_LOOP_MAX_LENGTH, LOAD_LOOP_MAX_LOADS, LOAD_LOOP_UNROLL_FACTOR};

/// Returns whether `loop-unroll` has something to do.
pub fn request_unrolling(function: Value) -> bool {
    let Some(graph) = Graph::new(function) else { return false };
    let mut found = false;
    for loop_id in graph.loops() {
        let body: Vec<_> = graph.instructions_in(loop_id).take(LOAD_LOOP_MAX_LENGTH + 1).collect();
        let loads = body.iter().filter(|&&instruction| is_global_load(instruction)).count();
        // Loops that were unrolled, or that the program has a wish for, carry a note.
        let is_settled =
            body.iter().any(|branch| branch.metadata("llvm.loop").is_some_and(mentions_unrolling));
        if body.len() <= LOAD_LOOP_MAX_LENGTH
            && (1..=LOAD_LOOP_MAX_LOADS).contains(&loads)
            && !is_settled
            && let Some(latch) = counting_latch(graph.header(loop_id))
        {
            latch.terminator().request_unrolling(Some(LOAD_LOOP_UNROLL_FACTOR));
            found = true;
        }
    }
    found
}

fn mentions_unrolling(note: Value) -> bool {
    let mut names = note.operands().skip(1).filter_map(|hint| hint.operands().next());
    names.any(|name| name.metadata_text().starts_with("llvm.loop.unroll"))
}

/// A loop's latch, if that compares a counter that moves by a constant.
fn counting_latch(header: Block) -> Option<Block> {
    let is_tested = |counter: &Counter| counter.step().is_some() && counter.latch_test().is_some();
    Some(header.phis().filter_map(Counter::of).find(is_tested)?.edges()?.latch)
}
