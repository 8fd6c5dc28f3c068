//! `unroll-load-loops`: unrolls the short loops that wait for a load in each iteration, such as those that
//! step through a buffer by the size of the range. Unrolled, they have several loads in flight.
//!
//! ```text
//! for (i = id; i < n; i += size)        for (i = id; i + 3 * size < n; i += 4 * size)
//!     use(a[i]);                  =>        use(a[i]), use(a[i + size]), ...;
//!                                       for (; i < n; i += size) use(a[i]);
//! ```
//!
//! LLVM leaves such a loop rolled, because its trip count takes a division. This file only asks for the
//! unrolling, which LLVM's `loop-unroll` then does.
//!
//! Needs: loops and induction variables, and a constant step. Linear in the kernel.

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
        if body.len() <= LOAD_LOOP_MAX_LENGTH
            && (1..=LOAD_LOOP_MAX_LOADS).contains(&loads)
            && let Some(latch) = undecided_latch(graph.header(loop_id), &body)
        {
            latch.terminator().request_unrolling(Some(LOAD_LOOP_UNROLL_FACTOR));
            found = true;
        }
    }
    found
}

fn mentions_unrolling(metadata: Value) -> bool {
    let mut names = metadata.operands().skip(1).filter_map(|hint| hint.operands().next());
    names.any(|name| name.metadata_text().starts_with("llvm.loop.unroll"))
}

/// A loop's latch, if that compares a counter that moves by a constant, and nothing has decided on its unrolling.
pub fn undecided_latch(header: Block, body: &[Value]) -> Option<Block> {
    // A loop that LLVM has unrolled, or that has a pragma, says so in its metadata.
    if body.iter().any(|branch| branch.metadata("llvm.loop").is_some_and(mentions_unrolling)) {
        return None;
    }
    let is_tested = |counter: &Counter| counter.step().is_some() && counter.latch_test().is_some();
    Some(header.phis().filter_map(Counter::of).find(is_tested)?.edges()?.latch)
}
