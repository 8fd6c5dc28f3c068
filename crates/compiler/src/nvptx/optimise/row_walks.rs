//! `unroll-row-walks`: unrolls the loops in which a work-item reads a row of its own, until an iteration reads
//! whole aligned vectors. `share-loads` then loads those.
//!
//! ```text
//! for (i = 0; i < n; i++)                       for (i = 0; i < n; i += 4)
//!     use(row[3 * i], ..., row[3 * i + 2]);  =>     use(row[3 * i], ..., row[3 * i + 11]);
//! ```
//!
//! This file only asks for the unrolling, which LLVM's `loop-unroll` then does.
//!
//! Needs: loops, counters with a constant step, and invariant loads. Linear in the kernel.

use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::{Sums, Terms, divisor_of};
use super::coarsen::is_global_load;
use super::load_loops::undecided_latch;
use super::shared_loads::{is_invariant_load, lane_bytes};
use crate::analysis::induction::Counter;
use crate::analysis::{Graph, NodeId};
use crate::llvm::{Layout, Value};
use crate::nvptx::target::WIDEST_ACCESS_BYTES;
use crate::nvptx::tuning::{ROW_WALK_MAX_LENGTH, ROW_WALK_MIN_SHARE};

/// Returns whether `loop-unroll` has something to do.
pub fn request_unrolling(function: Value, layout: Layout) -> bool {
    let Some(graph) = Graph::new(function).filter(Graph::has_loops) else { return false };
    let (sums, mut found) = (Sums::new(&graph, layout), false);
    let outer: FxHashSet<_> = graph.loops().filter_map(|id| graph.nodes[id].parent).collect();
    for id in graph.loops().filter(|id| !outer.contains(id)) {
        let body: Vec<_> = graph.instructions_in(id).collect();
        let mut rows = FxHashMap::<(Terms, u32), FxHashSet<u32>>::default();
        for &load in body.iter().filter(|&&it| is_invariant_load(it)) {
            let (sum, Some(bytes)) = (sums.of(load.operand(0)), lane_bytes(load)) else { continue };
            rows.entry((sum.terms, bytes)).or_default().insert(sum.offset);
        }
        let (mut factor, mut walking) = (1, 0);
        for ((terms, bytes), offsets) in &rows {
            let Some(stride) = aligned_stride(&graph, id, &sums, terms) else { continue };
            let needed = u64::from(WIDEST_ACCESS_BYTES) / divisor_of(stride);
            // The next iteration's bytes must adjoin these.
            let adjoins =
                |offset: &u32| offsets.contains(&offset.wrapping_add(*bytes).wrapping_sub(stride));
            if needed > 1 && stride.is_multiple_of(*bytes) && offsets.iter().any(adjoins) {
                (factor, walking) = (factor.max(needed), walking + offsets.len());
            }
        }
        let loads = body.iter().filter(|&&it| is_global_load(it)).count();
        if factor > 1
            && walking as f32 >= ROW_WALK_MIN_SHARE * loads as f32
            && body.len() * factor as usize <= ROW_WALK_MAX_LENGTH
            && let Some(latch) = undecided_latch(graph.header(id), &body)
        {
            latch.terminator().request_unrolling(Some(factor as u32));
            found = true;
        }
    }
    found
}

/// What each iteration adds to a sum that starts aligned for the widest access.
fn aligned_stride(graph: &Graph, id: NodeId, sums: &Sums, terms: &Terms) -> Option<u32> {
    let (fixed, moving): (Terms, Terms) =
        terms.iter().partition(|term| graph.is_from_outside(id, term.0));
    let [(phi, factor)] = moving[..] else { return None };
    let counter = Counter::in_loop(graph, id, phi)?;
    let divisor =
        sums.divisor(&fixed).min(sums.start_divisor(counter).saturating_mul(divisor_of(factor)));
    (divisor >= WIDEST_ACCESS_BYTES.into()).then_some(sums.step(counter)?.wrapping_mul(factor))
}
