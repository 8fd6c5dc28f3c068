//! The passes that settle a region's mode and step. Each takes time linear in the region.

use std::rc::Rc;

use anyhow::Result;

use super::guards::Guard;
use super::step::{self, MAX_LANES, Step};
use super::tiles::Tiling;
use super::vector::VectorPlan;
use super::{
    Mode, Narrowing, Planner, ScalarReason, cost, divergence, full_steps, interleave, row_loops,
    scalar,
};
use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::analysis::{Graph, effects};
use crate::cpu::kernel::Approach;
use crate::cpu::parameters::Parameter;
use crate::cpu::tuning::build_time::{MAX_ALTERNATIVE_LENGTH, MAX_COMPONENT_SELECTS};
use crate::cpu::tuning::margin;
use crate::cpu::tuning::step::{
    MAX_PARTS, MIN_WIDTH, SHORT_VECTOR_COMPONENTS, SUB_GROUP_PARTS_FACTOR,
};
use crate::llvm::{Opcode, Value};
use crate::lower::canonical_graph;

/// Runs a region once for the group, if it uses no work-item's id and has no effect that counts.
///
/// ```text
/// for each work-item: r /= 2;    =>    r /= 2;
/// ```
pub fn run_once(planner: &mut Planner) {
    let function = planner.region.function;
    let varying =
        [Parameter::Column, Parameter::Row, Parameter::Plane, Parameter::Slot, Parameter::Lane];
    if !varying.iter().any(|id| id.param(function).is_used())
        && !function.instructions().into_iter().any(effects::is_per_item)
    {
        planner.mode = Some(Mode::Once);
    }
}

/// Takes the width that fills a register or a row, or rules vectors out. Needs control flow.
pub fn width(planner: &mut Planner) -> Result<()> {
    let kernel = planner.kernel;
    if let Some(width) = kernel.found.sub_group {
        planner.width = width;
        return Ok(());
    }
    let reason = match (kernel.found.coroutines, step::width_for(kernel.isa, planner.columns)) {
        (Some(coroutines), _) => coroutines.reason,
        _ if !kernel.is_optimised() => ScalarReason::Quick,
        (_, None) => ScalarReason::FewWorkItems,
        (_, Some(width)) => match canonical_graph(planner.region.function)? {
            graph if component_selects(&graph) > MAX_COMPONENT_SELECTS => {
                ScalarReason::IndexedComponents
            }
            graph => {
                (planner.width, planner.scalar_cost) = (width, cost::scalar(&graph, kernel.isa));
                return Ok(());
            }
        },
    };
    planner.mode = Some(Mode::Scalar(reason));
    Ok(())
}

/// Whether a loop holds a compare-and-swap. Of the lanes that try one address, only one succeeds.
fn retries_exchanges(graph: &Graph) -> bool {
    graph.instructions_in_loops().any(|it| it.is(Opcode::LLVMAtomicCmpXchg))
}

/// The selects that vector code needs to find vectors' components by indices that are no constants.
fn component_selects(graph: &Graph) -> u32 {
    let selects = |instruction: Value| {
        let index = match instruction.opcode()? {
            Opcode::LLVMExtractElement => instruction.operand(1),
            Opcode::LLVMInsertElement => instruction.operand(2),
            _ => return None,
        };
        (!index.is_constant()).then(|| instruction.operand(0).ty().lanes())
    };
    graph.blocks.iter().flat_map(|block| block.instructions()).filter_map(selects).sum()
}

/// Joins neighbouring accesses into records, and splits arithmetic on vectors into its components,
/// which then have shapes of their own.
///
/// ```text
/// x = p[2 * id], y = p[2 * id + 1];    =>    v = vload2(id, p), x = v.x, y = v.y;
/// float2 c = a + b;                          c0 = a.x + b.x, c1 = a.y + b.y;
/// ```
pub fn scalarise(planner: &mut Planner) -> Result<()> {
    planner.run_llvm("load-store-vectorizer")?;
    // Without a machine, records with gaps become plain loads again.
    planner
        .region
        .function
        .run_passes("scalarize-masked-mem-intrin,scalarizer,instsimplify,adce", None)
}

/// Makes the plan for a step of one vector: see [`super::access`].
pub fn plan_accesses(planner: &mut Planner) -> Result<()> {
    let graph = Rc::new(canonical_graph(planner.region.function)?);
    planner.mode = Some(Mode::Vector(plan_for(planner, graph, Step::single(planner.width))));
    Ok(())
}

/// Halves the lanes of code that mostly works on doubles or longs, if a short row then leaves fewer idle,
/// or if its values would not fit the registers.
///
/// ```text
/// 10 columns: 8 lanes + 2 of 8    =>    4 lanes + 4 + 2 of 4
/// ```
pub fn narrow_wide_types(planner: &mut Planner) {
    let (Some(plan), columns) = (planner.vector_plan(), planner.likely_columns()) else { return };
    let (width, half) = (plan.step.width, plan.step.width / 2);
    let is_fuller =
        step::filling(half, columns) > margin::FULLER_LANES * step::filling(width, columns);
    if half >= MIN_WIDTH
        && interleave::mostly_takes_two_registers(plan)
        && (is_fuller || interleave::spills(plan))
    {
        planner.mode =
            Some(Mode::Vector(plan_for(planner, plan.graph.clone(), Step::single(half))));
        planner.width = half;
    }
}

fn plan_for(planner: &Planner, graph: Rc<Graph>, step: Step) -> VectorPlan {
    let has_rows = step.rows > 1;
    let shape = |id: Parameter| match id {
        Parameter::Plane => Shape::UNIFORM,
        // Where a kernel asks for it, each part is one sub-group.
        Parameter::Lane => Shape::COLUMN,
        _ => Shape { per_row: has_rows && id.shape().per_row, ..id.shape() },
    };
    let seeds = Parameter::ALL.map(|id| (id.param(planner.region.function), shape(id)));
    VectorPlan::new(
        graph,
        Premises { has_rows, ..planner.kernel.premises() },
        &seeds,
        planner.kernel.isa,
        step,
    )
}

/// Takes a [`Tiling`] if there is one and it is not much dearer.
pub fn tile(planner: &mut Planner) {
    let rows = planner.kernel.found.axes.known_extents()[1];
    let (Some(untiled), Some(rows)) = (planner.vector_plan(), rows) else { return };
    let down_columns = || {
        let shape = |id| match id {
            Parameter::Row => Shape::COLUMN,
            Parameter::Slot | Parameter::Lane => Shape::VARYING,
            _ => Shape::UNIFORM,
        };
        let seeds = Parameter::ALL.map(|id| (id.param(planner.region.function), shape(id)));
        Uniformity::new(&untiled.graph, untiled.premises, &seeds)
    };
    let Some(tiling) = Tiling::find(untiled, rows, down_columns) else { return };
    let mut tiled = plan_for(planner, untiled.graph.clone(), tiling.step);
    tiling.apply(&mut tiled);
    let untiled_cost = cost::vector(untiled).min(margin::UNTILED_OVER_SCALAR * planner.scalar_cost);
    if cost::vector(&tiled) < margin::TILE_OVER_VECTORS * untiled_cost {
        planner.mode = Some(Mode::Vector(tiled));
    }
}

/// Goes back to scalar code if that costs less, and notes a close call. It may optimise a copy of the
/// region to see what LLVM's own vectorisers would make of one work-item.
pub fn compare_costs(planner: &mut Planner) -> Result<()> {
    let Some(plan) = planner.vector_plan() else { return Ok(()) };
    let vector_cost = cost::vector(plan) / step::filling(plan.step.width, planner.likely_columns());
    let scalar_cost = planner.scalar_cost;
    let has_own_vectors = moves_short_vectors(plan)
        && vector_cost > scalar::optimised_cost(planner)?
        || vector_cost <= scalar_cost && row_loops::any(plan) && scalar::has_vector_loop(planner)?;
    let is_close = has_own_vectors
        || margin::CLOSE_CALL.contains(&(vector_cost / scalar_cost))
        || retries_exchanges(&plan.graph)
        || divergence::data_spreads_accesses(plan);
    // A region between barriers that has no loop is not worth a second build.
    planner.is_close_call = is_close && (plan.graph.has_loops() || planner.is_whole_kernel());
    let takes_other_side =
        planner.is_close_call && planner.kernel.approach == Approach::Alternative;
    let is_long = planner.kernel.found.length > MAX_ALTERNATIVE_LENGTH;
    let allowed = if is_long { margin::LONG_VECTOR_CODE * scalar_cost } else { scalar_cost };
    if (vector_cost > allowed || has_own_vectors) != takes_other_side {
        planner.mode = Some(Mode::Scalar(ScalarReason::Cheaper));
        // `scalarise` has taken this copy's own vectors apart.
        planner.region.function.erase();
        planner.region = planner.fresh_copy()?;
    }
    Ok(())
}

fn moves_short_vectors(plan: &VectorPlan) -> bool {
    plan.accesses.keys().map(|&access| effects::moved(access).ty()).any(|ty| {
        ty.lanes() >= SHORT_VECTOR_COMPONENTS && ty.scalar().is_int() && ty.scalar().bits() < 32
    })
}

/// Unrolls the loops that [`row_loops`] finds, and plans the region anew.
pub fn unroll_row_loops(planner: &mut Planner) -> Result<()> {
    let loops = planner.vector_plan().map(row_loops::find).unwrap_or_default();
    if loops.is_empty() {
        return Ok(());
    }
    loops.iter().for_each(|&(latch, count)| latch.request_unrolling(Some(count)));
    planner.run_llvm(
        "loop-unroll<O1;no-partial;no-peeling;no-upperbound;full-unroll-max=0>,\
         instcombine<no-verify-fixpoint>,simplifycfg",
    )?;
    scalarise(planner)?;
    plan_accesses(planner)
}

/// Gives code on chars and shorts enough lanes to fill its registers.
pub fn widen_short_types(planner: &mut Planner) {
    if let Some(Mode::Vector(plan)) = &mut planner.mode {
        plan.step.width = interleave::width_for_short_types(plan, planner.columns);
    }
}

/// Gives the step several vectors: see [`interleave`](mod@interleave).
pub fn interleave(planner: &mut Planner) {
    let (kernel, Some(plan)) = (planner.kernel, planner.vector_plan()) else { return };
    let ([columns, rows, _], width) = (kernel.found.axes.known_extents(), plan.step.width);
    let step = if kernel.found.sub_group.is_some() {
        // Only rows may hold different sub-groups.
        let has_rows = columns == Some(width)
            && kernel.is_optimised()
            && kernel.found.coroutines.is_none()
            && !retries_exchanges(&plan.graph);
        let parts = (SUB_GROUP_PARTS_FACTOR * interleave::parts(plan)).min(MAX_PARTS);
        Step::arrange(
            width,
            if has_rows { parts.min(MAX_LANES / width) } else { 1 },
            [Some(width), rows],
        )
    } else {
        let columns =
            if interleave::crowds_cache_sets(plan) { Some(width) } else { planner.columns };
        Step::arrange(width, interleave::parts(plan), [columns, rows])
    };
    // What differs between rows is no longer uniform in a step of several.
    let with_rows = (step.rows > 1).then(|| plan_for(planner, plan.graph.clone(), step));
    let with_rows =
        with_rows.filter(|it| cost::vector(it) < margin::SEVERAL_ROWS * cost::vector(plan));
    if let Some(Mode::Vector(plan)) = &mut planner.mode {
        plan.step = Step { rows: 1, ..step };
        if let Some(with_rows) = with_rows {
            *plan = with_rows;
        }
    }
}

/// Gives code under tests of ids a version without masks: see [`full_steps`].
pub fn version_full_steps(planner: &mut Planner) {
    if let Some(Mode::Vector(plan)) = &mut planner.mode {
        plan.versions = full_steps::choose(plan, plan.step.is_ragged(planner.columns));
    }
}

/// Removes each opening test that constants decide, and runs only the columns that pass it.
///
/// ```text
/// for (l = 0; l < 256; l++) if (l < 32) f(l);    =>    for (l = 0; l < 32; l++) f(l);
/// ```
pub fn fold_guards(planner: &mut Planner) -> Result<()> {
    while let Some(all) = planner.columns
        && let Some(fewer) =
            Guard::find(&planner.region, false).and_then(|guard| guard.resolve(all))
    {
        planner.columns = Some(fewer);
        planner.region.function.run_passes("instsimplify,simplifycfg,dce", None)?;
    }
    Ok(())
}

/// Finds an opening test at which the loop over columns can end: see [`super::guards`].
pub fn exit_at_guard(planner: &mut Planner) {
    let has_rows = planner.vector_plan().is_some_and(|plan| plan.step.rows > 1);
    // Without barriers, a test against a constant guards the end of a known range, and seldom fails.
    planner.guard = Guard::find(&planner.region, has_rows)
        .filter(|guard| !planner.is_whole_kernel() || !guard.has_constant_limits());
}

/// Lets a step in which few columns pass the guard run as narrower code.
///
/// ```text
/// if (l < n) f(l);    =>    n <= 6: f(0), f(1), ... as scalars;  n < 32: part by part;  else the whole step
/// ```
pub fn narrow_sparse_steps(planner: &mut Planner) {
    let splits_rows = planner.guard.as_ref().is_some_and(Guard::splits_rows);
    let Some(plan) = planner.vector_plan().filter(|it| splits_rows && it.step.rows == 1) else {
        return;
    };
    // Sub-groups are vectors, and code with `volatile` accesses may count on lanes in lockstep.
    let may_be_scalar = planner.kernel.found.sub_group.is_none()
        && !plan.accesses.keys().any(|access| !access.is_atomic() && access.is_volatile());
    let sparse =
        if plan.isa.has_mask_registers { margin::MASKED_PART } else { margin::BLENDED_PART };
    let part = sparse * cost::vector(plan) * plan.step.width as f32;
    let as_cheap = ((part / planner.scalar_cost) as u32).min(plan.step.width / 2);
    planner.narrowing = Narrowing {
        by_parts: plan.step.parts_per_row > 1,
        scalar_columns: if may_be_scalar { as_cheap } else { 0 },
    };
}
