//! The passes that all back ends share, in order.

use anyhow::Result;
use ferrule_binary::check::Checks;
use ferrule_binary::code::{Suspension, Variant};
use ferrule_binary::program::{Globals, KernelInfo};

use super::{Assumptions, Traits};
use super::{aliasing, arithmetic, calls, check, components, constants, conversion, entry};
use super::{describe, frame, ids, inlining, nan, relaxed, sparse_sums, specialise};
use crate::analysis::{Graph, Roots, waits};
use crate::library::{self, primitive};
use crate::llvm::{Module, Value};
use crate::pipeline::{self, State};
use crate::suspend::emulation;

type Pass = pipeline::Pass<Lowering<'static>>;

pub const LOWER: &[Pass] = &[
    // The program's own code, as the front end left it.
    Pass::infallible("build-entry", |it| {
        it.function = entry::build(&it.module, it.function, it.info);
    })
    .required(),
    Pass::infallible("allow-inlining", |it| inlining::allow(&it.module)).required(),
    Pass::infallible("approximate-divisions", |it| {
        relaxed::approximate_divisions(&it.module, it.traits);
    })
    .when(|it| it.is_relaxed && it.traits.reciprocal_estimate.is_some()),
    Pass::infallible("unfuse-sparse-sums", |it| sparse_sums::unfuse(&it.module))
        .when(|it| it.traits.has_fma && it.traits.has_quicker_additions),
    Pass::infallible("narrow-component-stores", |it| components::narrow_stores(&it.module)),
    Pass::infallible("prepare-checks", |it| {
        let races = it.variant.races;
        it.prepared = Some(check::prepare(&it.module, it.function, it.info, it.globals, races));
    })
    .when(|it| it.variant.checked)
    .required(),
    // The program and the library, before any constant is folded.
    Pass::new("link-builtins", |it| library::link(&it.module)).required(),
    Pass::infallible("mark-nans", |it| it.module.functions().for_each(nan::mark)),
    Pass::infallible("set-target", |it| {
        it.traits.machine.inspect(|machine| machine.adopt(&it.module));
    })
    .when(|it| it.traits.machine.is_some())
    .required(),
    Pass::infallible("fold-target-constants", |it| {
        constants::fold(&it.module, it.traits, it.variant.narrow, it.is_relaxed);
    })
    .required(),
    Pass::infallible("drop-marks", |it| {
        check::drop_marks(&it.module, it.variant.checked, it.variant.races);
    })
    .required(),
    Pass::infallible("drop-reconvergence", |it| {
        it.module.calls_to(primitive::GATHER_LANES).into_iter().for_each(Value::erase);
    })
    .when(|it| it.traits.has_lockstep_lanes)
    .required(),
    Pass::infallible("find-communication", |it| {
        it.may_communicate = aliasing::work_items_communicate(&it.module);
    }),
    Pass::infallible("drop-restrict", |it| aliasing::drop_restrict(&it.module, it.function))
        .when(|it| it.may_communicate),
    Pass::infallible("saturate-conversions", |it| conversion::saturate(&it.module)),
    Pass::infallible("internalise", |it| inlining::internalise(&it.module, it.function)).required(),
    Pass::new("insert-checks", insert_checks).when(|it| it.variant.checked).required(),
    Pass::infallible("strip-debug-info", |it| it.module.strip_debug_info())
        .when(|it| !it.variant.debug)
        .required(),
    Pass::new("gather-variables", |it| {
        it.run_llvm("always-inline,globaldce")?;
        it.frame = Some(frame::gather(&it.module, it.function));
        Ok(())
    })
    .when(|it| it.variant.debug)
    .required(),
    // The checks, and suspension, must see every access and loop.
    Pass::new("keep-calls", |it| calls::keep(&it.module, it.function)).when(|it| {
        it.traits.can_call && !it.variant.checked && !it.variant.debug && !it.has_rounds()
    }),
    Pass::new("inline", |it| {
        it.run_llvm(
            "function(lower-expect,sroa,simplifycfg),always-inline,globaldce,\
             function(sroa,early-cse,simplifycfg)",
        )
    })
    .required(),
    // One function.
    Pass::infallible("resolve-launch-block", |it| entry::resolve_block(&it.module, it.function))
        .required(),
    Pass::infallible("sink-nans", |it| nan::sink(it.function)),
    Pass::infallible("add-alias-scopes", |it| {
        aliasing::separate_buffers(it.function, &it.roots(), &mut it.assumptions);
    }),
    Pass::infallible("find-spin-waits", find_spin_waits),
    Pass::infallible("merge-groups", |it| {
        it.is_flat = ids::ignores_groups(&it.module)
            || ids::merge_single_items(&it.module, &mut it.assumptions);
    })
    .when(|it| it.traits.can_merge_groups && it.variant.narrow && !it.may_wait && !it.has_rounds()),
    Pass::infallible("expand-global-ids", |it| {
        ids::expand_global_ids(&it.module, it.function, it.is_flat, it.variant.narrow);
    })
    .required(),
    Pass::infallible("expand-conversions", |it| conversion::expand(&it.module, it.traits)),
    Pass::infallible("define-arithmetic", |it| arithmetic::define(&it.module, it.traits)),
    // Each operation now has one meaning, so what follows changes no result.
    Pass::infallible("specialise", |it| {
        specialise::fold_known_words(&it.module, it.function, &mut it.assumptions);
    }),
    Pass::infallible("bound-ids", |it| {
        it.id_ends = ids::bound(&it.module, it.is_flat, &mut it.assumptions);
    }),
    Pass::new("drop-proven-checks", |it| {
        check::drop_proven(it.function, &it.id_ends, it.traits.machine)
    })
    .when(|it| it.variant.checked && !it.variant.quick),
    Pass::new("simplify-quickly", |it| {
        it.run_llvm("function(sccp,simplifycfg,early-cse,adce),globaldce")
    })
    .when(|it| it.is_quick()),
    // Vectorising, widening induction variables and partial unrolling are the back ends' choices.
    // Loops are unrolled fully here so that private arrays become registers.
    Pass::new("simplify", |it| {
        it.run_llvm(
            "function(sccp,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg,\
             loop-mssa(loop-rotate,licm),loop(loop-deletion,loop-unroll-full),sroa,\
             early-cse<memssa>,correlated-propagation,instcombine<no-verify-fixpoint>,dse,adce,\
             simplifycfg),globaldce",
        )
    })
    .when(|it| !it.is_quick()),
    Pass::analysis("control-flow", describe::control_flow),
    Pass::analysis("induction", describe::induction),
    Pass::analysis("ranges", describe::ranges),
    Pass::analysis("roots", describe::roots),
    Pass::analysis("effects", describe::effects),
    Pass::analysis("liveness", describe::liveness),
    Pass::analysis("waits", describe::waits),
    Pass::analysis("uniformity", describe::uniformity),
    Pass::analysis("launch-block", describe::launch_block),
    Pass::analysis("local-memory", describe::local_memory),
    Pass::new("emulate-suspension", |it| {
        emulation::emulate(&it.module, it.function, it.traits.sub_group_width, it.traits.machine)
    })
    .when(|it| it.has_rounds()),
];

pub struct Lowering<'a> {
    pub info: &'a KernelInfo,
    globals: &'a Globals,
    pub traits: &'a Traits<'a>,
    pub variant: &'a Variant,
    pub module: Module,
    /// The program's kernel at first, and from `build-entry` on the function that calls it.
    pub function: Value,
    pub assumptions: Assumptions<'a>,
    /// All of the kernel was built with `-cl-fast-relaxed-math`.
    is_relaxed: bool,
    /// If not, it is proved that work-items pass no data to each other.
    may_communicate: bool,
    pub may_wait: bool,
    pub is_flat: bool,
    /// The primitives that give ids, each with a number above all its results.
    pub id_ends: Vec<(&'static str, u64)>,
    prepared: Option<check::Prepared>,
    pub checks: Option<Checks>,
    pub frame: Option<frame::Frame>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        module: Module,
        kernel: Value,
        info: &'a KernelInfo,
        globals: &'a Globals,
        traits: &'a Traits,
        variant: &'a Variant,
    ) -> Self {
        Self {
            info,
            globals,
            traits,
            variant,
            is_relaxed: relaxed::is_requested(&module),
            module,
            function: kernel,
            assumptions: Assumptions::new(variant),
            may_communicate: true,
            may_wait: true,
            is_flat: false,
            id_ends: Vec::new(),
            prepared: None,
            checks: None,
            frame: None,
        }
    }

    fn run_llvm(&self, passes: &str) -> Result<()> {
        self.module.run_passes(passes, self.traits.machine)
    }

    pub fn roots(&self) -> Roots {
        Roots::new(self.function, self.info, self.module.layout())
    }

    fn is_quick(&self) -> bool {
        self.variant.quick && self.traits.has_quick_tier
    }

    fn has_rounds(&self) -> bool {
        self.traits.emulates_suspension && self.variant.suspension == Suspension::Everywhere
    }
}

impl State for Lowering<'_> {
    type With<'a> = Lowering<'a>;

    fn module(&self) -> &Module {
        &self.module
    }

    fn dump(&self) -> String {
        let Self { may_communicate, may_wait, is_flat, module, .. } = self;
        format!(
            "; may communicate: {may_communicate}\n; may wait: {may_wait}\n; flat: {is_flat}\n{module}"
        )
    }
}

fn insert_checks(it: &mut Lowering) -> Result<()> {
    let (prepared, width) =
        (it.prepared.take().expect("it is required"), it.traits.sub_group_width);
    let checks =
        check::instrument(&it.module, it.function, it.info, prepared, &mut it.assumptions, width);
    checks.map(|checks| it.checks = Some(checks))
}

fn find_spin_waits(it: &mut Lowering) {
    it.may_wait = waits::has_shared_reads(it.function)
        && Graph::new(it.function).is_none_or(|graph| {
            graph.has_loops()
                && !waits::find(&graph, &it.roots(), it.assumptions.disjoint()).is_empty()
        });
}
