//! The GPU's passes, in order. They follow those of [`lower`](crate::lower).

use std::mem::offset_of;

use anyhow::{Context as _, Result};
use ferrule_binary::code::Suspension;
use ferrule_binary::code::nvidia::{
    Coarseness, ENTRY, Grouping, NvidiaCode, PtxCode, Suspendable, Trailer,
};
use ferrule_binary::program::KernelInfo;

use super::assemble::{cycles, narrow_stores, short_pairs, votes};
use super::legalise::{
    address_spaces, atomics, constants, context_switch, copies, entry, inline_ptx, null_pointers,
    primitives, prologue, shared_memory, wrapping_indices,
};
use super::optimise::{
    additions, arguments, bulk_accesses, byte_conversions, coarsen, divisions, load_loops, logic,
    nan_tests, remainders, roots, row_walks, shared_loads,
};
use super::target::{self, Gpu};
use crate::llvm::{Machine, Module, Output, Value};
use crate::lower::{Assumptions, make_reducible, nan};
use crate::pipeline::{self, State};
use crate::suspend::cost::NANOSECONDS;
use crate::suspend::polls::{Plan, Planner};
use crate::suspend::{SUSPEND, points, reconvergence};

type Pass = pipeline::Pass<Kernel<'static>>;

/// The kernel's own code.
pub const BODY: &[Pass] = &[
    // Still in `spir64`'s address spaces, where `constant` memory can be told from global memory.
    Pass::infallible("align-arguments", |it| {
        arguments::align(&it.module, it.function, it.info, &mut it.assumptions);
    }),
    Pass::infallible("mark-invariant-loads", |it| {
        arguments::mark_invariant_loads(&it.module, it.function, it.info, &mut it.assumptions);
    }),
    Pass::infallible("make-kernel", |it| {
        entry::make_kernel(&it.module, it.function, it.info, it.gpu, &mut it.assumptions);
    })
    .required(),
    Pass::new("convert-address-spaces", |it| {
        it.module = address_spaces::convert(&it.module)?;
        it.machine.adopt(&it.module);
        it.function = kernel_function(&it.module)?;
        Ok(())
    })
    .required(),
    // NVVM IR.
    Pass::infallible("lower-primitives", |it| primitives::define(&it.module)).required(),
    Pass::infallible("restore-constraints", |it| inline_ptx::restore_constraints(&it.module))
        .required(),
    Pass::new("guard-inline-ptx", |it| inline_ptx::make_safe(&it.module)).when(|it| it.is_direct()),
    Pass::infallible("fence-atomics", |it| atomics::add_fences(&it.module)),
    // Outer loops are unrolled first, which may give the inner ones constant bounds. NVIDIA's
    // assembler unrolls further, and schedules.
    Pass::new("optimise", |it| {
        it.run_llvm(
            "function(infer-address-spaces,instcombine<no-verify-fixpoint>,loop-mssa(licm),\
             loop-unroll<O3;no-partial;no-runtime;no-upperbound>,loop-unroll<O3;upperbound>,sroa,\
             correlated-propagation,gvn,instcombine<no-verify-fixpoint>,simplifycfg,\
             infer-alignment),globaldce",
        )
    }),
    Pass::infallible("unify-null", |it| null_pointers::unify(&it.module, it.function)),
    Pass::infallible("canonicalise-nans", |it| it.module.functions().for_each(nan::expand)),
    // A clamped value is never NaN. Its test would count in the length that decides on coarse blocks.
    Pass::new("drop-nan-tests", |it| it.run_llvm("function(instsimplify)")),
    Pass::infallible("flush-roots", |it| {
        roots::flush(&it.module, it.function, &mut it.assumptions)
    }),
    Pass::new("unroll-row-walks", |it| {
        it.unroll_if(row_walks::request_unrolling(it.function, it.module.layout()))
    })
    .when(|it| it.assumptions.narrow()),
    Pass::new("unroll-load-loops", |it| it.unroll_if(load_loops::request_unrolling(it.function))),
    Pass::new("share-loads", |it| {
        if !shared_loads::share(it.function, it.module.layout()) {
            return Ok(());
        }
        it.run_llvm_on_kernel("adce,simplifycfg,instcombine<no-verify-fixpoint>,early-cse")
    })
    .when(|it| it.assumptions.narrow()),
    Pass::infallible("expand-long-copies", |it| copies::expand(&it.module)),
    Pass::infallible("widen-bulk-accesses", |it| bulk_accesses::widen(&it.module)),
    // The code generator would make these loops, for long copies and some atomics, too late to poll.
    Pass::new("expose-loops", |it| {
        it.run_llvm(
            "pre-isel-intrinsic-lowering,function(expand-ir-insts<O2>,atomic-expand,simplifycfg)",
        )
    }),
    Pass::infallible("bound-remainder-loops", |it| remainders::bound(it.function)),
    Pass::infallible("batch-nan-tests", |it| nan_tests::batch(it.function)),
    // NVIDIA's assembler miscompiles a loop around a cycle with several entries.
    Pass::new("make-reducible", |it| make_reducible(it.function)),
    // From here on, each loop starts with a mark, and a pass that adds a loop must mark it.
    Pass::new("plan-polls", plan_polls).when(|it| it.is_direct()),
    Pass::infallible("coarsen", |it| {
        let count_offset = it.info.block_size + offset_of!(Trailer, coarse) as u32;
        it.grouping.coarseness =
            coarsen::coarsen(&it.module, it.function, count_offset, &mut it.assumptions);
    })
    .when(|it| !it.assumptions.offered().quick && it.plan.polls.is_empty()),
    Pass::new("simplify-coarsened", |it| {
        it.module.verify()?;
        it.run_llvm_on_kernel("early-cse,instcombine<no-verify-fixpoint>,simplifycfg")
    })
    .when(|it| it.grouping.coarseness.groups > 1),
    Pass::infallible("reconverge-lanes", |it| {
        primitives::define_exchanges(reconvergence::arrange(&it.module, it.function));
    })
    .required(),
    Pass::new("insert-polls", |it| {
        inline_ptx::check_suspendable(&it.module)?;
        points::insert(&it.module, it.function, &it.plan.polls);
        Ok(())
    })
    .when(|it| !it.plan.polls.is_empty()),
    // LLVM's optimiser would undo these, or could not see through them.
    Pass::infallible("convert-bytes", |it| byte_conversions::expand(it.function)),
    Pass::infallible("expand-divisions", |it| divisions::expand(it.function)),
    // Later generations have no such imbalance.
    Pass::infallible("balance-additions", |it| additions::balance(it.function))
        .when(|it| it.gpu.ptx.sm < 120),
    Pass::infallible("fuse-logic", |it| logic::fuse(it.function)),
    Pass::infallible("hide-dividends", |it| divisions::hide_dividends(it.function)),
    Pass::infallible("protect-nans", |it| nan::protect(it.function)),
];

/// The driver's code around the kernel's. These passes run again on [`BODY`]'s saved result when the
/// code that resumes blocks is needed.
pub const SURROUND: &[Pass] = &[
    Pass::new("fit-shared-memory", |it| {
        it.dynamic_shared_bytes = shared_memory::fit(&it.module)?;
        Ok(())
    })
    .when(|it| !it.can_suspend()),
    Pass::infallible("add-prologue", |it| {
        it.grouping.is_reversible = prologue::add(&it.module, it.function, it.info.block_size);
    })
    .when(|it| !it.can_suspend()),
    Pass::new("add-context-switch", add_context_switch).when(|it| it.can_suspend()).required(),
    Pass::new("simplify-context-switch", |it| {
        it.run_llvm_on_kernel("simplifycfg,mem2reg,early-cse")
    })
    .when(|it| it.suspendable.is_some()),
    Pass::infallible("lower-waits", |it| primitives::define_waits(&it.module, it.gpu)).required(),
    Pass::infallible("pad-constants", |it| constants::pad(&it.module)),
    Pass::infallible("hide-long-copies", |it| copies::hide(&it.module)),
    Pass::infallible("hide-wrapping-indices", |it| {
        let is_narrow = it.assumptions.narrow();
        it.module.functions().for_each(|function| wrapping_indices::hide(function, is_narrow));
    }),
];

/// From IR to the text that NVIDIA's assembler gets.
pub const EMIT: &[Pass] = &[
    Pass::new("generate-ptx", |it| {
        it.module.verify()?;
        it.ptx = String::from_utf8(it.machine.emit(&it.module, Output::Assembly)?)?;
        Ok(())
    })
    .required(),
    Pass::new("check-loops", |it| cycles::check(&it.ptx)).when(|it| it.is_direct()),
    Pass::infallible("name-architecture", |it| it.ptx = inline_ptx::name_architecture(&it.ptx)),
    Pass::infallible("guard-narrow-stores", |it| it.rewrite_lines(narrow_stores::guarded)),
    Pass::infallible("guard-votes", |it| it.rewrite_lines(votes::guarded)),
    Pass::infallible("split-short-pairs", |it| it.rewrite_lines(short_pairs::split)),
];

pub struct Kernel<'a> {
    info: &'a KernelInfo,
    pub gpu: Gpu,
    machine: Machine,
    pub module: Module,
    function: Value,
    pub assumptions: Assumptions<'a>,
    plan: Plan,
    grouping: Grouping,
    /// What the code takes of dynamic shared memory, before the `local` arguments.
    dynamic_shared_bytes: u32,
    suspendable: Option<Suspendable>,
    /// Empty until `generate-ptx` has run.
    pub ptx: String,
}

impl<'a> Kernel<'a> {
    pub fn new(
        info: &'a KernelInfo,
        gpu: Gpu,
        machine: Machine,
        module: Module,
        function: Value,
        assumptions: Assumptions<'a>,
    ) -> Self {
        Self {
            info,
            gpu,
            machine,
            module,
            function,
            assumptions,
            plan: Plan::default(),
            grouping: Grouping::default(),
            dynamic_shared_bytes: 0,
            suspendable: None,
            ptx: String::new(),
        }
    }

    /// Adds to `assembled` what the assembler does not tell.
    pub fn describe(&self, assembled: NvidiaCode) -> NvidiaCode {
        NvidiaCode {
            grouping: self.grouping,
            block_nanoseconds: self.plan.cost
                * u64::from(self.grouping.coarseness.groups)
                * NANOSECONDS,
            shared_bytes: assembled.shared_bytes + self.dynamic_shared_bytes,
            suspendable: self.suspendable.clone(),
            ..assembled
        }
    }

    pub fn ptx_code(&self) -> PtxCode {
        let Self { dynamic_shared_bytes, grouping, .. } = *self;
        PtxCode { text: self.ptx.clone(), dynamic_shared_bytes, grouping }
    }

    fn is_direct(&self) -> bool {
        self.gpu.direct.is_some()
    }

    fn can_suspend(&self) -> bool {
        !self.module.calls_to(SUSPEND).is_empty()
    }

    fn run_llvm(&self, passes: &str) -> Result<()> {
        self.module.run_passes(passes, Some(&self.machine))
    }

    /// `rewrite` gives `None` for a line of PTX that stays.
    fn rewrite_lines(&mut self, rewrite: fn(&str) -> Option<String>) {
        let rewritten = |line| rewrite(line).unwrap_or_else(|| line.into()) + "\n";
        self.ptx = self.ptx.lines().map(rewritten).collect();
    }

    fn unroll_if(&self, is_requested: bool) -> Result<()> {
        if !is_requested {
            return Ok(());
        }
        self.run_llvm_on_kernel(
            "loop-unroll<O1;no-partial;no-peeling;no-runtime;full-unroll-max=0>,\
             instcombine<no-verify-fixpoint>,simplifycfg",
        )
    }

    fn run_llvm_on_kernel(&self, passes: &str) -> Result<()> {
        self.function.run_passes(passes, Some(&self.machine))
    }
}

impl State for Kernel<'_> {
    type With<'a> = Kernel<'a>;

    fn module(&self) -> &Module {
        &self.module
    }

    fn dump(&self) -> String {
        if !self.ptx.is_empty() {
            return self.ptx.clone();
        }
        let Self { plan, dynamic_shared_bytes, module, .. } = self;
        let Grouping { coarseness: Coarseness { groups, axis }, is_reversible } = self.grouping;
        format!(
            "; polls: {}\n; groups in a block: {groups}, along axis {axis}\n; reversible: {is_reversible}\n\
             ; dynamic shared bytes: {dynamic_shared_bytes}\n{module}",
            plan.polls.len()
        )
    }
}

pub fn kernel_function(module: &Module) -> Result<Value> {
    module.function(ENTRY).context("the module has no kernel")
}

fn plan_polls(it: &mut Kernel) -> Result<()> {
    let taken = it.assumptions.taken();
    let planner = Planner {
        module: &it.module,
        id_ends: &|call| target::id_end(call, &taken),
        is_eager: taken.suspension == Suspension::Everywhere,
        polls_at_barriers: true,
    };
    it.plan = planner.plan(it.function)?;
    Ok(())
}

fn add_context_switch(it: &mut Kernel) -> Result<()> {
    let resumes = it.assumptions.offered().suspension == Suspension::Resuming;
    let ir = if resumes { Vec::new() } else { it.module.to_bitcode() };
    let suspendable = context_switch::add(&it.module, it.function, it.info.block_size, resumes)?;
    it.dynamic_shared_bytes = shared_memory::SCRATCH_BYTES + suspendable.local_bytes;
    it.suspendable = Some(Suspendable { ir, ..suspendable });
    Ok(())
}
