//! The CPU back end. `pipeline` lists its passes in order, and docs/vectoriser.md explains its terms.
//!
//! | Folder | Phase |
//! |---|---|
//! | `prepare` | Gives the kernel's memory and ids the form that they have on a CPU |
//! | `regions` | Cuts it at its barriers |
//! | `plan` | Chooses how each region runs, and how it makes each access |
//! | `ahead` | Vectorises the loops of regions that stay scalar |
//! | `emit` | Puts loops over work-items around the regions, with vector code in them |
//! | `finish` | Cleans up for LLVM's code generator, and links what that makes |

mod ahead;
mod components;
mod coroutines;
mod emit;
mod finish;
mod isa;
mod kernel;
mod lockstep;
mod parameters;
mod pipeline;
mod plan;
mod prepare;
mod regions;
mod target;
#[cfg(test)]
mod tests;
mod tuning;
mod workload;

use anyhow::{Context as _, Result, ensure};
use ferrule_binary::code::cpu::CpuCode;
use ferrule_binary::code::{Body, Code, Variant};
use ferrule_binary::isa::{Isa, SUB_GROUP_SIZES};
use ferrule_binary::program;
use ferrule_binary::protocol::Listing;

use crate::library::Flavour;
use crate::llvm::{Context, Machine, Module, Output};
use crate::lower;
use crate::pipeline::Runner;
use emit::group_loops;
use finish::{link, symbols};
use kernel::{Approach, Findings, Kernel};
pub use pipeline::passes;
use target::VectorIsa;
use tuning::build_time::MAX_ALTERNATIVE_LENGTH;

/// A kernel that is ready for LLVM's code generator.
pub struct Compiled {
    name: String,
    module: Module,
    machine: Machine,
    isa: &'static VectorIsa,
    assumes: Variant,
    /// All but the image.
    description: CpuCode,
    wants_alternative: bool,
    alternative: Option<Box<Compiled>>,
}

pub fn compile(
    program: &program::Module,
    kernel: usize,
    isa: Isa,
    variant: &Variant,
    runner: &Runner,
) -> Result<Compiled> {
    let build = |approach| compile_as(approach, program, kernel, isa, variant, runner);
    let Some(mut compiled) = build(Approach::Usual)? else {
        let coroutines = runner.within("as coroutines", || build(Approach::Coroutines))?;
        return coroutines.context("the kernel cannot be cut into regions");
    };
    // The approaches part only after the last assumption has been taken, so both rely on the same.
    if compiled.wants_alternative {
        let alternative = runner.within("the alternative", || build(Approach::Alternative))?;
        compiled.alternative = alternative.map(Box::new);
    }
    Ok(compiled)
}

/// `None` if the kernel must be built with [`Approach::Coroutines`].
fn compile_as(
    approach: Approach,
    program: &program::Module,
    index: usize,
    target: Isa,
    variant: &Variant,
    runner: &Runner,
) -> Result<Option<Compiled>> {
    let info = program.kernels.get(index).context("the program has no such kernel")?;
    ensure!(variant.quick || !variant.debug, "code for a debugger must be quick");
    let isa = isa::describe(target);
    let machine = isa.machine(variant.quick)?;
    let chosen = Some(variant.sub_group_size).filter(|&size| size > 0);
    let sub_group_width =
        info.required_sub_group_size.or(chosen).unwrap_or(target.sub_group_width());
    ensure!(
        SUB_GROUP_SIZES.contains(&sub_group_width),
        "sub-groups have one of {SUB_GROUP_SIZES:?}"
    );
    let traits = lower::Traits {
        library: Flavour::Cpu,
        has_lockstep_lanes: true,
        has_half_fma: false,
        has_quicker_additions: true,
        reciprocal_estimate: None,
        has_saturating_conversions: false,
        has_ordered_zeros: false,
        can_merge_groups: true,
        can_call: true,
        has_quick_tier: true,
        emulates_suspension: true,
        has_fma: isa.has_fma,
        has_fine_estimates: isa.has_fine_estimates,
        sub_group_width,
        machine: Some(&machine),
    };
    let lowered = lower::kernel(program, index, &traits, variant, runner)?;
    let found = Findings::default();
    let mut kernel =
        Kernel { lowered, info, variant, isa, machine, runner, approach, sub_group_width, found };
    pipeline::run(&mut kernel)?.then(|| Compiled::new(kernel)).transpose()
}

impl Compiled {
    fn new(kernel: Kernel) -> Result<Self> {
        let (slots, has_loops) = (group_loops::slots(&kernel), kernel.partition()?.has_loops);
        let Kernel { lowered, info, isa, machine, found, .. } = kernel;
        let (regions, leading) = (&found.regions, found.axes.leading);
        let lines =
            regions.iter().zip(1..).map(|(region, number)| format!("region {number}: {region}\n"));
        let direction = (leading != 0).then(|| format!("lanes run along dimension {leading}\n"));
        let description = CpuCode {
            static_local_bytes: found.static_local_bytes,
            slot_bytes: found.memory.bytes_a_slot(),
            groups_wait: found.groups_wait,
            slots,
            deferred: found.deferred,
            checks: lowered.checks,
            leading,
            step_columns: if lowered.is_flat { regions[0].step().columns() } else { 1 },
            instructions: (!has_loops).then_some(found.length),
            workload: found.workload,
            needs_lockstep: found.needs_lockstep,
            report: lines.chain(direction).collect(),
            ..CpuCode::default()
        };
        let has_close_call = regions.iter().any(|region| region.is_close_call);
        Ok(Self {
            name: info.name.clone(),
            module: lowered.module,
            machine,
            isa,
            assumes: lowered.assumptions.taken(),
            description,
            wants_alternative: has_close_call && found.length <= MAX_ALTERNATIVE_LENGTH,
            alternative: None,
        })
    }

    pub fn code(self) -> Result<Code> {
        Ok(Code { assumes: self.assumes.clone(), body: Body::Cpu(Box::new(self.emit()?)) })
    }

    fn emit(self) -> Result<CpuCode> {
        Context::take_frame_bytes(self.isa.vector_bytes);
        let object = self.machine.emit(&self.module, Output::Object)?;
        let frame_bytes = Context::take_frame_bytes(self.isa.vector_bytes);
        let link::Image { bytes: image, entry, relocations, imports, starts, .. } =
            link::link(&object, group_loops::ENTRY, self.isa.linking)?;
        let symbols = match self.assumes.debug {
            true => symbols::whole(object, starts)?,
            false => symbols::name_only(&object, &self.name, image.len() as u64)?,
        };
        let alternative =
            self.alternative.map(|alternative| alternative.emit().map(Box::new)).transpose()?;
        Ok(CpuCode {
            image,
            entry,
            relocations,
            imports,
            frame_bytes,
            symbols,
            alternative,
            ..self.description
        })
    }

    pub fn listing(self, listing: Listing) -> Result<String> {
        Ok(match listing {
            Listing::Ir => self.module.to_string(),
            Listing::Assembly => {
                String::from_utf8(self.machine.emit(&self.module, Output::Assembly)?)?
            }
            Listing::Report => {
                let CpuCode { report, static_local_bytes, slot_bytes, .. } = self.description;
                let alternative = if self.alternative.is_some() {
                    "a close call: also built the other way, and launches time both\n"
                } else {
                    ""
                };
                format!(
                    "{report}{alternative}local variables: {static_local_bytes} bytes\nprivate memory: {slot_bytes} bytes a work-item\n"
                )
            }
        })
    }
}
