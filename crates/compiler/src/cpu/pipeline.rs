//! The CPU back end's passes, in the order in which they run on a lowered kernel.

use anyhow::Result;
use ferrule_binary::explain::PassInfo;

use super::emit::group_loops;
use super::finish::{
    attributes, debug_info, long_blocks, ordering, primitives, reassociate, selects, wide_masks,
};
use super::kernel::{Approach, Kernel};
use super::plan::{Planner, choose, scalar};
use super::prepare::{
    atomics, axes, copies, counters, cursors, deferred, direction, hints, local, prefetch, spaces,
    streaming, unroll, variables,
};
use super::regions::Partition;
use super::{ahead, coroutines, lockstep, workload};
use crate::library::primitive;
use crate::lower::nan;
use crate::pipeline::{self, State};

type Pass = pipeline::Pass<Kernel<'static>>;
type RegionPass = pipeline::Pass<Planner<'static>>;

/// From a lowered kernel to its regions.
const PREPARE: &[Pass] = &[
    Pass::infallible("describe-workload", |it| {
        it.found.workload = workload::describe(it.function(), it.module().layout())
    })
    .when(|it| !it.is_optimised()),
    Pass::infallible("find-lockstep", |it| {
        it.found.needs_lockstep = lockstep::is_needed(it.function(), it.module().layout())
    })
    .when(|it| !it.is_optimised()),
    Pass::new("unroll-array-loops", unroll::free_arrays).when(|it| it.is_optimised()),
    Pass::new("index-private-pointers", cursors::index).when(|it| it.is_optimised()),
    Pass::infallible("expand-nan-marks", |it| it.module().functions().for_each(nan::expand)),
    Pass::infallible("drop-hints", |it| hints::drop_per_item(it.function())),
    Pass::infallible("find-sub-groups", |it| {
        let uses_them = primitive::any_called(it.module(), &primitive::SUB_GROUP);
        it.found.sub_group = uses_them.then_some(it.sub_group_width);
    })
    .required(),
    Pass::new("insert-pauses", coroutines::insert_pauses)
        .when(|it| it.lowered.may_wait || it.approach == Approach::Coroutines),
    Pass::infallible("resolve-address-spaces", |it| {
        spaces::answer_space_queries(it.module(), it.function(), it.info.block_size)
    }),
    Pass::infallible("expand-copies", |it| copies::expand(it.function()))
        .when(|it| it.is_optimised()),
    Pass::infallible("drop-unproved-bounds", |it| hints::drop_bounds(it.function(), &it.roots())),
    Pass::infallible("mark-streaming-stores", streaming::mark),
    Pass::infallible("mark-deferred-atomics", deferred::mark)
        // The block of a checked launch has no room for the tables' address.
        .when(|it| it.is_optimised() && !it.variant.checked && it.found.coroutines.is_none()),
    Pass::infallible("mark-local-atomics", |it| atomics::mark_local(it.function())),
    Pass::infallible("separate-variables", |it| variables::separate(it.function()))
        .when(|it| it.is_optimised()),
    Pass::infallible("lay-out-private", |it| {
        let (function, interleaves) = (it.function(), it.is_optimised());
        it.found.memory.adopt_variables(&it.lowered.module, function, interleaves);
    })
    .required(),
    Pass::infallible("drop-alignment", |it| it.defined_functions().for_each(hints::drop_alignment)),
    Pass::infallible("lay-out-local", |it| {
        it.found.static_local_bytes = local::place_local_variables(it.module(), it.function())
    })
    .required(),
    // Sub-groups, and work-items that wait, need their ids in order.
    Pass::new("choose-direction", direction::choose).when(|it| {
        let waits = it.found.coroutines.is_some() || it.found.groups_wait;
        it.is_optimised() && it.found.sub_group.is_none() && !waits
    }),
    Pass::new("mark-prefetches", prefetch::mark).when(|it| it.is_optimised() && it.has_barriers()),
    Pass::infallible("map-ids", axes::map_ids).required(),
    Pass::new("split-counters", counters::split).when(|it| it.is_optimised() && it.has_barriers()),
    Pass::new("cut-regions", |it| {
        let (function, premises) = (it.function(), it.premises());
        it.found.length = function.instructions().len() as u32;
        it.found.partition =
            Partition::new(&it.lowered.module, function, premises, &mut it.found.memory)?;
        Ok(())
    })
    .required(),
];

/// Gives one region a function of its own. The planner also runs this for trial copies.
const EXTRACT_REGION: &[RegionPass] = &[
    RegionPass::new("simplify-region", |it| {
        let optimise = "instcombine<no-verify-fixpoint>,simplifycfg,adce";
        it.run_llvm(if it.kernel.is_optimised() { optimise } else { "dce" })
    }),
    RegionPass::infallible("bind-parameters", |it| it.region.bind_parameters()).required(),
    RegionPass::new("fold-guards", choose::fold_guards)
        .when(|it| it.kernel.is_optimised() && !it.is_whole_kernel()),
];

/// Chooses how one region runs. It is taken for vectors until a pass finds a better mode.
const PLAN_REGION: &[RegionPass] = &[
    RegionPass::infallible("run-once", choose::run_once),
    RegionPass::new("choose-width", choose::width).when(|it| it.mode.is_none()).required(),
    RegionPass::new("scalarise", choose::scalarise).when(|it| it.mode.is_none()),
    RegionPass::new("plan-accesses", choose::plan_accesses).when(|it| it.mode.is_none()).required(),
    RegionPass::infallible("narrow-wide-types", choose::narrow_wide_types)
        .when(|it| it.may_reshape()),
    RegionPass::infallible("tile", choose::tile).when(|it| it.may_reshape()),
    RegionPass::new("compare-costs", choose::compare_costs).when(|it| it.may_reshape()),
    RegionPass::new("unroll-row-loops", choose::unroll_row_loops).when(|it| it.may_reshape()),
    RegionPass::infallible("widen-short-types", choose::widen_short_types)
        .when(|it| it.may_reshape()),
    RegionPass::infallible("interleave", choose::interleave).when(|it| it.may_interleave()),
    RegionPass::infallible("version-full-steps", choose::version_full_steps)
        .when(|it| it.kernel.is_optimised() && it.kernel.found.coroutines.is_none()),
    RegionPass::new("vectorise-loops", |it| scalar::vectorise_loops(it, it.region.function))
        .when(|it| it.kernel.is_optimised() && it.runs_scalar_code()),
    RegionPass::new("run-ahead", ahead::run).when(|it| {
        let Kernel { variant, found, .. } = it.kernel;
        it.runs_scalar_code() && !variant.quick && !variant.checked && found.coroutines.is_none()
    }),
    RegionPass::new("optimise-scalar", |it| scalar::optimise(it, it.region.function))
        .when(|it| it.kernel.is_optimised() && it.runs_scalar_code()),
    RegionPass::infallible("exit-at-guard", choose::exit_at_guard).when(|it| it.may_skip_columns()),
    RegionPass::infallible("narrow-sparse-steps", choose::narrow_sparse_steps)
        // A whole kernel's test fails only at the end of a long row.
        .when(|it| !it.is_whole_kernel()),
];

/// From the planned regions to the module that the code generator gets.
const EMIT: &[Pass] = &[
    Pass::new("emit-loops", group_loops::emit).required(),
    Pass::new("inline-regions", |it| it.module().run_passes("always-inline,globaldce", None)),
    Pass::infallible("lower-local-atomics", |it| {
        it.module().functions().for_each(atomics::lower_local)
    }),
    Pass::infallible("lower-deferred-atomics", |it| {
        it.defined_functions().for_each(|function| deferred::lower(it, function))
    })
    .when(|it| !it.found.deferred.is_empty()),
    Pass::infallible("order-atomics", |it| it.module().functions().for_each(ordering::strengthen))
        .when(|it| !it.isa.has_ordered_memory),
    Pass::new("split-coroutines", coroutines::split)
        .when(|it| it.found.coroutines.is_some())
        .required(),
    Pass::infallible("lower-cpu-primitives", |it| primitives::lower(it.module(), it.isa))
        .required(),
    Pass::infallible("describe-for-debugger", |it| {
        let frame = it.lowered.frame.as_ref();
        frame.inspect(|frame| debug_info::describe(it.module(), frame, &it.info.name));
    })
    .when(|it| it.variant.debug)
    .required(),
    Pass::new("set-attributes", |it| {
        it.defined_functions().for_each(|function| attributes::set(function, it.isa));
        it.module().verify()
    }),
    Pass::new("clean-up", |it| {
        let passes = if it.is_optimised() { CLEAN_UP } else { "function(mem2reg)" };
        it.module().run_passes(passes, Some(&it.machine))
    })
    .when(|it| !it.variant.debug),
    // LLVM's optimiser would undo each of the passes from here on.
    Pass::infallible("fold-masked-selects", |it| {
        it.defined_functions().for_each(selects::fold_into_loads)
    }),
    Pass::new("select-conversions", |it| {
        let mut changed =
            it.defined_functions().filter(|&f| (it.isa.select_conversions)(it.isa, f));
        changed.try_for_each(|function| function.run_passes("dce", None))
    })
    .when(|it| it.is_optimised()),
    Pass::infallible("select-nan-fixes", |it| {
        it.isa.select_nan_fixes.inspect(|&select| it.defined_functions().for_each(select));
    })
    .when(|it| it.is_optimised()),
    Pass::infallible("avoid-codegen-faults", |it| {
        it.defined_functions()
            .for_each(|function| (it.isa.avoid_codegen_faults)(it.module(), function));
    }),
    Pass::new("widen-masks", |it| it.defined_functions().try_for_each(wide_masks::widen))
        .when(|it| it.is_optimised() && !it.isa.has_mask_registers),
    Pass::infallible("protect-nan-tests", |it| it.defined_functions().for_each(nan::protect)),
    Pass::infallible("split-long-blocks", |it| it.defined_functions().for_each(long_blocks::split)),
    Pass::infallible("reassociate", |it| {
        it.defined_functions()
            .for_each(|function| reassociate::shorten_chains(it.module(), function));
    })
    .when(|it| it.is_optimised() && it.found.regions.iter().all(|it| it.step().lanes() == 1)),
];

/// Each of these sees masked code, which LLVM meets far less often than scalar code, so it must pay:
/// - `sroa` turns the variables that carry phis and masks into values;
/// - `early-cse` joins the splats and addresses that each use emits for itself;
/// - `jump-threading` removes the flags that stand for branches which all lanes take;
/// - `instcombine` folds chains of shuffles and conversions;
/// - `licm` takes what is uniform out of the loops over work-items.
const CLEAN_UP: &str = "function(sroa,early-cse,jump-threading,simplifycfg,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),adce,simplifycfg)";

/// Returns false, and leaves the kernel useless, if it must be built with [`Approach::Coroutines`].
pub fn run(kernel: &mut Kernel) -> Result<bool> {
    let runner = kernel.runner;
    runner.run(PREPARE, kernel)?;
    let Some(partition) = &kernel.found.partition else { return Ok(false) };
    for index in 0..partition.region_count() {
        let planned = runner.within(format_args!("region {}", index + 1), || {
            let mut planner =
                Planner::new(kernel, index, |it| it.kernel.runner.run(EXTRACT_REGION, it))?;
            runner.run(PLAN_REGION, &mut planner)?;
            planner.finish()
        })?;
        kernel.found.regions.push(planned);
    }
    runner.run(EMIT, kernel)?;
    Ok(true)
}

pub fn passes() -> Vec<PassInfo> {
    let regions = [EXTRACT_REGION, PLAN_REGION].map(|table| pipeline::list("cpu", table));
    let all = [pipeline::list("cpu", PREPARE)].into_iter().chain(regions);
    all.chain([pipeline::list("cpu", EMIT)]).flatten().collect()
}
