//! `run-ahead`: in scalar code, puts neighbouring iterations of a work-item's own loop into lanes.
//!
//! Sums of floats and most stores must keep their order. So the loop is cut into *chunks*. What depends on
//! no earlier iteration runs *ahead*, in vectors, for a whole chunk. The *rest* then runs one iteration after
//! another, and skips those that would do nothing:
//!
//! ```text
//! for (j = 0; j < n; j++)              for (j = 0; j + 16 <= n; j += 16) {
//!     if (d(j) < reach)          =>        on = d(j + lanes) < reach;  t = f(j + lanes);
//!         sum += f(j);                     for (each k in on) sum += t[k];
//!                                      }
//!                                      the old loop, for what is left
//! ```
//!
//! Needs: control flow, induction, alias scopes and roots. Each loop is copied twice.

mod chunks;
mod counted;
mod dependence;
mod outline;
mod slice;

use std::cell::LazyCell;
use std::rc::Rc;

use anyhow::Result;

use super::parameters::Parameter;
use super::plan::step::{self, Step};
use super::plan::vector::VectorPlan;
use super::plan::{Planner, cost, interleave};
use super::tuning::ahead::*;
use super::tuning::step::MIN_WIDTH;
use crate::analysis::uniformity::{Premises, Shape};
use crate::llvm::Value;
use crate::lower::canonical_graph;
use crate::pipeline::State;
use counted::CountedLoop;
use dependence::Dependence;
use outline::Halves;
use slice::Slice;

struct Candidate {
    counted: CountedLoop,
    halves: Halves,
    plan: VectorPlan,
    /// Its estimated time, over that of the loop as it is.
    share: f32,
}

pub fn run(planner: &mut Planner) -> Result<()> {
    let function = planner.region.function;
    let graph = canonical_graph(function)?;
    let dependence = LazyCell::new(|| Dependence::new(planner.kernel, function));
    let mut chosen: Vec<Candidate> = Vec::new();
    for counted in graph.loops().filter_map(|id| CountedLoop::of(&graph, id)) {
        let id = counted.id;
        let slice = Slice::of(&graph, &counted, &dependence);
        let halves = Halves::new(planner.kernel, &graph, &counted, &slice)?;
        let Some(new) = halves.map(|it| weigh(planner, counted, it)).transpose()? else { continue };
        // Of a nest, either this loop or those inside it run ahead.
        let is_inside = |it: &Candidate| graph.contains(id, it.counted.header);
        let to_beat = chosen.iter().filter(|it| is_inside(it)).map(|it| it.share);
        if new.share < to_beat.fold(MAX_SHARE, f32::min) {
            chosen.extract_if(.., |it| is_inside(it)).for_each(|it| it.halves.erase());
            chosen.push(new);
        } else {
            new.halves.erase();
        }
    }
    planner.chunks = chosen.iter().map(|it| it.plan.step.lanes()).collect();
    for Candidate { counted, halves, plan, .. } in chosen {
        chunks::emit(planner.kernel.module(), &counted, halves, &plan);
    }
    if planner.chunks.is_empty() { Ok(()) } else { function.run_passes("mem2reg", None) }
}

fn weigh(planner: &Planner, counted: CountedLoop, halves: Halves) -> Result<Candidate> {
    let (isa, premises) = (planner.kernel.isa, planner.kernel.premises());
    let graph = Rc::new(canonical_graph(halves.ahead)?);
    let seeds = [(Parameter::Lane.param(halves.ahead), Shape::COLUMN)];
    let premises = Premises { has_rows: false, ..premises };
    let plan_for =
        |width| VectorPlan::new(graph.clone(), premises, &seeds, isa, Step::single(width));

    let most = counted.max_iterations.map(|count| 1 << count.ilog2());
    let mut plan = plan_for(step::width_for(isa, most).unwrap_or(MIN_WIDTH));
    // A shorter chunk leaves fewer iterations to the old loop.
    if plan.step.width > MIN_WIDTH && interleave::mostly_takes_two_registers(&plan) {
        plan = plan_for(plan.step.width / 2);
    }
    let Step { width, .. } = plan.step;
    if let Some(count) = counted.max_iterations {
        let parts = interleave::parts(&plan).min(MAX_CHUNK / width);
        plan.step = Step::arrange(width, parts, [Some(count / width * width), None]);
    }
    let least = if counted.carried.is_empty() { 0.0 } else { LEAST_ORDERED_CYCLES };
    let cycles = cost::vector(&plan) + halves.rest_cycles.max(least);
    Ok(Candidate { share: cycles / halves.whole_cycles, counted, halves, plan })
}

/// The lanes' entries for one component of a value that is handed from one half to the other.
fn entry_offset(component: usize) -> Value {
    Value::i64(component as i64 * i64::from(ARRAY_BYTES))
}

const ARRAY_BYTES: u32 = 8 * MAX_CHUNK;
