//! The back end for NVIDIA GPUs: from the lowered kernel to PTX, and through NVIDIA's assembler to
//! machine code. One thread runs one work-item, and a warp is a sub-group.

mod assemble;
mod legalise;
mod optimise;
#[cfg(test)]
mod tests;

use std::mem::offset_of;

use anyhow::{Context as _, Result};
use ferrule_binary::abi::{LaunchHeader, MAX_GROUP_SIZE};
use ferrule_binary::code::nvidia::{NvidiaCode, Suspendable, Trailer};
use ferrule_binary::code::{Body, Code, Suspension, Variant};
use ferrule_binary::program;
use ferrule_binary::protocol::Listing;
use ferrule_hw::{Generation, WARP_SIZE};

use self::assemble::{assembler, cubin, cycles, narrow_stores};
use self::legalise::thread::AXES;
use self::legalise::{
    admission, atomics, constants, copies, entry, inline_ptx, primitives, shared, slots, spaces,
};
use self::optimise::{arguments, coarsen, conversions, divisions, remainders, strides};
use crate::library::Flavour;
use crate::llvm::{Effort, Machine, Module, Output, Value};
use crate::lower::{self, Lowered, Traits};
use crate::pipeline::Runner;
use crate::suspend::loops::{NANOSECONDS, Planner};
use crate::suspend::{self, SUSPEND};

/// The PTX version of driver 570, the oldest that Ferrule supports.
const FEATURES: &str = "+ptx87";

/// Outer loops are unrolled first, which may give the inner ones constant bounds. The assembler
/// unrolls further, and schedules.
const OPTIMISE: &str = "function(infer-address-spaces,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),loop-unroll<O3;no-partial;no-runtime;no-upperbound>,\
    loop-unroll<O3;upperbound>,sroa,correlated-propagation,gvn,\
    instcombine<no-verify-fixpoint>,simplifycfg,infer-alignment),globaldce";

const UNROLL_REQUESTED: &str = "loop-unroll<O1;no-partial;no-peeling;no-runtime;full-unroll-max=0>,\
    instcombine<no-verify-fixpoint>,simplifycfg";

/// The code generator would make these loops, for long copies and some atomics, after the polls are set.
const EXPOSE_LOOPS: &str =
    "pre-isel-intrinsic-lowering,function(expand-ir-insts<O2>,atomic-expand,simplifycfg)";

/// A module that is ready for LLVM's code generator.
struct Prepared {
    module: Module,
    machine: Machine,
    assumes: Variant,
    /// What the assembler does not tell. Its `shared_bytes` are those of dynamic shared memory alone.
    facts: NvidiaCode,
}

fn prepare(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
    runner: &Runner,
) -> Result<Prepared> {
    let machine =
        Machine::new("nvptx64-nvidia-cuda", &format!("sm_{sm}"), FEATURES, Effort::Normal)?;
    let info = program.kernels.get(index).context("the program has no such kernel")?;
    if variant.suspension == Suspension::Resuming {
        let module = Module::from_bitcode(&program.ir)?;
        let facts = NvidiaCode { coarse_groups: 1, ..NvidiaCode::default() };
        return Prepared { module, machine, assumes: variant.clone(), facts }
            .finish(info.block_size);
    }
    let traits = Traits {
        library: Flavour::Nvptx,
        has_lockstep_lanes: false,
        has_half_fma: true,
        reciprocal_estimate: Some("nvvm.rcp.approx.ftz.f"),
        has_saturating_conversions: true,
        has_ordered_zeros: true,
        can_merge_groups: false,
        has_quick_tier: false,
        emulates_suspension: false,
        has_fma: true,
        has_fine_estimates: false,
        sub_group_width: WARP_SIZE,
        machine: None,
    };
    let Lowered { module, function, mut assumptions, .. } =
        lower::kernel(program, index, &traits, variant, runner)?;

    arguments::mark(&module, function, info, &mut assumptions);
    entry::make_kernel(&module, function, info, generation(sm)?, &mut assumptions);
    let module = spaces::convert(&module)?;
    machine.adopt(&module);
    primitives::define(&module);
    inline_ptx::restore_constraints(&module);
    inline_ptx::make_safe(&module)?;
    atomics::add_fences(&module);
    module.run_passes(OPTIMISE, Some(&machine))?;
    module.functions().for_each(lower::nan::expand);

    let function = module.function(entry::NAME).expect("the kernel was named");
    if strides::request_unrolling(function) {
        function.run_passes(UNROLL_REQUESTED, Some(&machine))?;
    }
    copies::spell_out(&module);
    module.run_passes(EXPOSE_LOOPS, Some(&machine))?;
    remainders::bound(function);
    let is_eager = variant.suspension == Suspension::Everywhere;
    let taken = assumptions.taken();
    let id_ends = |call| id_end(call, &taken);
    let plan = Planner { module: &module, id_ends: &id_ends, is_eager, polls_at_barriers: true }
        .plan(function)?;
    let coarse_groups = if variant.quick {
        1
    } else {
        let count_offset = info.block_size + offset_of!(Trailer, coarse) as u32;
        coarsen::coarsen(&module, function, count_offset, &mut assumptions)
    };
    if coarse_groups > 1 {
        module.verify()?;
        function
            .run_passes("early-cse,instcombine<no-verify-fixpoint>,simplifycfg", Some(&machine))?;
    }
    primitives::define_exchanges(suspend::meetings::arrange(&module, function));
    if !plan.polls.is_empty() {
        inline_ptx::check_suspendable(&module)?;
        suspend::points::insert(&module, function, &plan.polls);
    }
    conversions::speed_up(function);
    divisions::speed_up(function);
    lower::nan::protect(function);
    let block_nanoseconds = plan.cost * u64::from(coarse_groups) * NANOSECONDS;
    let facts = NvidiaCode { coarse_groups, block_nanoseconds, ..NvidiaCode::default() };
    Prepared { module, machine, assumes: assumptions.taken(), facts }.finish(info.block_size)
}

fn generation(sm: u32) -> Result<&'static Generation> {
    Generation::with_sm(sm).with_context(|| format!("sm_{sm} is not a known generation of GPU"))
}

/// If a call reads an id, a number above all its results in launches that agree with `assumed`.
fn id_end(call: Value, assumed: &Variant) -> Option<u64> {
    let name = call.intrinsic()?;
    let (register, axis) = name.strip_prefix("nvvm.read.ptx.sreg.")?.split_once('.')?;
    let axis = AXES.iter().position(|&it| it == axis)?;
    let word = |offset: usize| assumed.known_word(offset as u32);
    let end = match register {
        "tid" => word(offset_of!(LaunchHeader, local_size) + 4 * axis).or(Some(MAX_GROUP_SIZE)),
        "ctaid" if assumed.narrow => word(offset_of!(LaunchHeader, num_groups) + 8 * axis),
        _ => None,
    };
    end.map(u64::from)
}

impl Prepared {
    /// Adds what surrounds the kernel's own code.
    fn finish(mut self, trailer: u32) -> Result<Self> {
        let (module, facts) = (&self.module, &mut self.facts);
        let function = module.function(entry::NAME).context("the module has no kernel")?;
        if module.calls_to(SUSPEND).is_empty() {
            facts.shared_bytes = shared::fit(module)?;
            admission::guard(module, function, trailer);
        } else {
            let resumes = self.assumes.suspension == Suspension::Resuming;
            let ir = if resumes { Vec::new() } else { module.to_bitcode() };
            let suspendable = slots::connect(module, function, trailer, resumes)?;
            facts.shared_bytes = shared::SCRATCH_BYTES + suspendable.local_bytes;
            facts.suspendable = Some(Suspendable { ir, ..suspendable });
            function.run_passes("simplifycfg,mem2reg,early-cse", Some(&self.machine))?;
        }
        primitives::define_waits(module);
        constants::pad(module);
        copies::hide(module);
        module.verify()?;
        Ok(self)
    }

    fn ptx(&self) -> Result<String> {
        let ptx = String::from_utf8(self.machine.emit(&self.module, Output::Assembly)?)?;
        cycles::check(&ptx)?;
        Ok(narrow_stores::guard(&ptx))
    }

    fn assemble(&self, sm: u32) -> Result<NvidiaCode> {
        let code =
            cubin::read(&assembler::assemble(&self.ptx()?, sm)?, entry::NAME, generation(sm)?)?;
        let NvidiaCode { coarse_groups, block_nanoseconds, shared_bytes, .. } = self.facts;
        let (shared_bytes, suspendable) =
            (code.shared_bytes + shared_bytes, self.facts.suspendable.clone());
        Ok(NvidiaCode { coarse_groups, block_nanoseconds, shared_bytes, suspendable, ..code })
    }
}

pub fn generate(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
) -> Result<Code> {
    assembler::load_meanwhile();
    let prepared = prepare(program, index, sm, variant, &Runner::default())?;
    Ok(Code { body: Body::Nvidia(prepared.assemble(sm)?), assumes: prepared.assumes })
}

pub fn explain(
    program: &program::Module,
    index: usize,
    sm: u32,
    variant: &Variant,
    listing: Listing,
    runner: &Runner,
) -> Result<String> {
    let prepared = prepare(program, index, sm, variant, runner)?;
    match listing {
        Listing::Ir => Ok(prepared.module.to_string()),
        Listing::Assembly => prepared.ptx(),
        Listing::Report => Ok(match prepared.assemble(sm) {
            Ok(code) => format!(
                "{} registers, {} bytes of stack, {} bytes of shared memory, {} bytes of code, \
                 up to {} groups a block, {}\n",
                code.registers,
                code.stack_bytes,
                code.shared_bytes,
                code.instruction_bytes,
                code.coarse_groups,
                if code.suspendable.is_some() { "polls in long loops" } else { "no long loops" }
            ),
            Err(error) => format!("PTX was made, but not assembled: {error:#}\n"),
        }),
    }
}
