//! From a program to one function, `void @kernel(ptr %launch_block)`, for either back end.
//!
//! The result is inlined, specialised and optimised. It keeps `spir64`'s address spaces and calls
//! only intrinsics, the library's `noinline` helpers, the program's that `calls` has kept, and those [primitives](crate::library::primitive) that differ by target.

pub mod aliasing;
mod arithmetic;
mod assumptions;
mod calls;
mod check;
mod components;
mod constants;
mod conversion;
mod describe;
mod entry;
pub mod frame;
mod ids;
mod inlining;
pub mod nan;
mod pipeline;
mod reducible;
mod relaxed;
mod sparse_sums;
mod specialise;

use anyhow::{Context as _, Result};
use ferrule_binary::check::Checks;
use ferrule_binary::code::Variant;
use ferrule_binary::explain::PassInfo;
use ferrule_binary::program;

use self::pipeline::{LOWER, Lowering};
use crate::library::Flavour;
use crate::llvm::{Linkage, Machine, Module, Value};
use crate::pipeline::Runner;
pub use assumptions::Assumptions;
pub use entry::read_block;
pub use ids::declare_id;
pub use reducible::{canonical_graph, make_reducible};

/// What lowering needs to know of a back end.
pub struct Traits<'a> {
    pub library: Flavour,
    pub sub_group_width: u32,
    /// The lanes of a sub-group never part, so nothing is needed to bring them together again.
    pub has_lockstep_lanes: bool,
    pub has_fma: bool,
    /// Whether a chain of additions is faster than one of fused multiply-adds.
    pub has_quicker_additions: bool,
    /// Halves have a fused multiply-add of their own. Otherwise they are computed as floats.
    pub has_half_fma: bool,
    /// The estimate of a reciprocal root has an error below 2^-14, for denormals too.
    pub has_fine_estimates: bool,
    /// The intrinsic that estimates a float's reciprocal, if relaxed math should divide with it.
    pub reciprocal_estimate: Option<&'static str>,
    /// The instructions that convert floats to integers saturate, so they need no guards.
    pub has_saturating_conversions: bool,
    /// The instructions for the minimum and maximum take -0 to be below 0, as LLVM's folding does.
    pub has_ordered_zeros: bool,
    /// The back end can run a whole piece of the range as one group; see [`Lowered::is_flat`].
    pub can_merge_groups: bool,
    /// The back end can call the program's own functions, which need not all be inlined then.
    pub can_call: bool,
    /// A quick variant skips most of the optimiser.
    pub has_quick_tier: bool,
    /// The device never suspends a group, so a kernel that is to be suspended resumes itself.
    pub emulates_suspension: bool,
    /// Gives the optimiser its data layout and costs; `None` keeps those of `spir64`.
    pub machine: Option<&'a Machine>,
}

pub struct Lowered<'a> {
    pub module: Module,
    pub function: Value,
    pub assumptions: Assumptions<'a>,
    /// The kernel cannot tell groups apart, so its local ids span the whole piece.
    pub is_flat: bool,
    /// If not, it is proved that no work-item waits in a loop for another.
    pub may_wait: bool,
    pub checks: Option<Checks>,
    /// Only for a debugger.
    pub frame: Option<frame::Frame>,
}

/// The entries of the pipeline, in order.
pub fn passes() -> Vec<PassInfo> {
    crate::pipeline::list("lower", LOWER)
}

pub fn kernel<'a>(
    program: &program::Module,
    index: usize,
    traits: &Traits,
    variant: &'a Variant,
    runner: &Runner,
) -> Result<Lowered<'a>> {
    let info = program.kernels.get(index).context("the program has no such kernel")?;
    let module = runner.time("read-bitcode", || extract(&program.ir, |name| name == info.name))?;
    let kernel = module.function(&info.name).context("the kernel has no code")?;
    let mut lowering = Lowering::new(module, kernel, info, &program.globals, traits, variant);
    runner.run(LOWER, &mut lowering)?;
    let Lowering { module, function, assumptions, is_flat, may_wait, checks, frame, .. } = lowering;
    Ok(Lowered {
        module,
        function,
        assumptions: assumptions.rebind(variant),
        is_flat,
        may_wait,
        checks,
        frame,
    })
}

/// Reads some kernels and what they need, so that the rest of a large program costs little.
pub(crate) fn extract(ir: &[u8], is_wanted: impl Fn(&str) -> bool) -> Result<Module> {
    let program = Module::from_bitcode_lazily(ir)?;
    for global in program.functions().chain(program.variables()) {
        let is_private =
            matches!(global.linkage(), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage);
        if !global.is_declaration() && !is_private && !is_wanted(&global.name()) {
            global.set_linkage(Linkage::LLVMLinkOnceODRLinkage);
        }
    }
    let module = Module::empty();
    module.link(program)?;
    Ok(module)
}
