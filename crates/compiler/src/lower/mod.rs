//! From a program to one function, `void @kernel(ptr %launch_block)`, for either back end.
//!
//! The result is inlined, specialised and optimised. It keeps `spir64`'s address spaces and calls
//! only intrinsics, the library's `noinline` helpers, and those [`primitive`]s that differ by target.

mod aliasing;
mod arithmetic;
mod check;
mod components;
mod conversion;
mod entry;
mod ids;
pub mod nan;
pub mod primitive;
mod reducible;
mod relaxed;
mod specialise;

use anyhow::{Context as _, Result};
use ferrule_binary::code::{Suspension, Variant};
use ferrule_binary::program;

use crate::analysis::{Graph, Roots, waits};
use crate::front::spir::{MAX_REGISTERS, RELAXED_MATH};
use crate::library;
use crate::llvm::{Linkage, Machine, Module, Value};
pub use entry::read_block;
pub use ids::declare_id;
pub use reducible::canonical_graph;
pub use specialise::Assumptions;

/// `spir64`'s address spaces.
pub mod space {
    pub const PRIVATE: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const CONSTANT: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const GENERIC: u32 = 4;
}

/// The external `local` variable in which the `local` arguments lie.
pub const DYNAMIC_LOCAL: &str = "__ferrule_dynamic_local";

/// What lowering needs to know of a back end.
pub struct Traits<'a> {
    pub is_gpu: bool,
    pub has_fma: bool,
    pub has_fine_estimates: bool,
    pub sub_group_width: u32,
    /// Gives the optimiser its data layout and costs; `None` keeps those of `spir64`.
    pub machine: Option<&'a Machine>,
}

pub struct Lowered<'a> {
    pub module: Module,
    pub function: Value,
    pub assumptions: Assumptions<'a>,
    /// The kernel cannot tell groups apart, so its local ids span the whole piece. Never on a GPU.
    pub is_flat: bool,
    /// If not, it is proved that no work-item waits in a loop for another.
    pub may_wait: bool,
}

const FLATTEN: &str = "function(lower-expect,sroa,simplifycfg),always-inline,globaldce,\
    function(sroa,early-cse,simplifycfg)";

const TIDY: &str = "sccp,simplifycfg,early-cse,adce";

/// Nothing here vectorises, widens induction variables or unrolls partly: those are the back ends'
/// choices. Loops are unrolled so that private arrays become registers.
const OPTIMISE: &str = "sccp,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-rotate,licm),loop(loop-deletion,loop-unroll-full),sroa,early-cse<memssa>,\
    correlated-propagation,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg";

pub fn kernel<'a>(
    program: &program::Module,
    index: usize,
    traits: &Traits,
    variant: &'a Variant,
) -> Result<Lowered<'a>> {
    let info = program.kernels.get(index).context("the program has no such kernel")?;
    let module = extract(&program.ir, |name| name == info.name)?;
    let body = module.function(&info.name).context("the kernel has no code")?;
    body.set_name("");
    let relaxed = module.functions().all(|function| {
        function.is_declaration() || function.string_attribute(RELAXED_MATH).is_some()
    });
    let function = entry::build(&module, body, info);
    if let Some(registers) = body.string_attribute(MAX_REGISTERS) {
        function.set_string_attribute(MAX_REGISTERS, &registers);
    }
    for user_function in module.functions() {
        user_function.remove_attribute("optnone");
        user_function.remove_attribute("noinline");
    }
    if relaxed && traits.is_gpu {
        relaxed::approximate_divisions(&module);
    }
    components::narrow_stores(&module);
    library::link(&module)?;
    module.functions().for_each(nan::mark);
    if let Some(machine) = traits.machine {
        machine.adopt(&module);
    }

    let mut assumptions = Assumptions::new(variant);
    primitive::fold_constants(&module, traits, assumptions.narrow(), relaxed);
    let communicates = aliasing::work_items_communicate(&module);
    if communicates {
        aliasing::drop_restrict(&module, function);
    }
    conversion::define(&module);
    prepare_inlining(&module, function);
    if variant.checked {
        check::instrument(&module, function, info)?;
    }
    module.strip_debug_info();
    module.run_passes(FLATTEN, traits.machine)?;

    for call in module.calls_to(primitive::LAUNCH) {
        call.replace(function.param(0));
    }
    nan::sink(function);
    let roots = Roots::new(function, info, module.layout());
    if !communicates {
        aliasing::separate_buffers(function, &roots, &mut assumptions);
    }
    let may_wait = waits::has_polls(function)
        && Graph::new(function).is_none_or(|graph| {
            graph.has_loops() && !waits::find(&graph, &roots, assumptions.disjoint()).is_empty()
        });
    let has_rounds = !traits.is_gpu && variant.suspension == Suspension::Everywhere;
    let is_flat = !traits.is_gpu
        && !has_rounds
        && variant.narrow
        && !may_wait
        && ids::ignores_groups(&module);
    ids::expand_global_ids(&module, function, is_flat, variant.narrow);
    conversion::expand(&module, traits.is_gpu);
    arithmetic::define(&module, traits);
    specialise::fold_known_words(&module, function, &mut assumptions);
    let id_ends = ids::bound(&module, is_flat, &mut assumptions);

    let passes = if variant.quick && !traits.is_gpu { TIDY } else { OPTIMISE };
    if variant.checked && !variant.quick {
        check::drop_proven(function, &id_ends, traits.machine)?;
    }
    module.run_passes(&format!("function({passes}),globaldce"), traits.machine)?;
    if has_rounds {
        crate::suspend::rounds::emulate(&module, function, traits.sub_group_width, traits.machine)?;
    }
    Ok(Lowered { module, function, assumptions, is_flat, may_wait })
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

fn prepare_inlining(module: &Module, entry: Value) {
    for variable in module.variables().filter(|variable| !variable.is_declaration()) {
        variable.set_linkage(Linkage::LLVMInternalLinkage);
    }
    for function in module.functions().filter(|function| !function.is_declaration()) {
        if function == entry {
            continue;
        }
        function.set_linkage(Linkage::LLVMInternalLinkage);
        let stays = function.has_attribute("noinline");
        if stays {
            function.set_calling_convention(0);
        } else {
            function.add_attribute("alwaysinline");
        }
        for call in function.users().into_iter().filter(|user| user.callee() == Some(function)) {
            call.remove_attribute("noinline");
            call.set_calling_convention(function.calling_convention());
        }
    }
}
