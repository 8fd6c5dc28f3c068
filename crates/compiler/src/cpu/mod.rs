//! The CPU back end.
//!
//! `prepare` moves a lowered kernel's memory and ids to [`parameters::Place`]s, `regions` cuts it at its
//! barriers, `schedule` chooses how each region runs, `driver` puts loops around them, in which
//! `widen` emits the vector code, and `link` makes an image of LLVM's output.

mod coroutines;
mod emit;
mod finish;
mod isa;
mod parameters;
mod plan;
mod prepare;
mod regions;
mod scalars;
#[cfg(test)]
mod tests;
mod workload;

use anyhow::Result;
use ferrule_binary::code::cpu::CpuCode;
use ferrule_binary::code::{Body, Code, Variant};
use ferrule_binary::explain::PassInfo;
use ferrule_binary::isa::Isa;
use ferrule_binary::isa::x86::Level as X86Level;
use ferrule_binary::program;
use ferrule_binary::protocol::Listing;

use crate::library::Flavour;
use crate::llvm::{Context, Effort, Machine, Module, Output};
use crate::lower::{self, Lowered};
use crate::pipeline::Runner;
use emit::group_loops::{self, Driver};
use finish::{link, reassociate};
use plan::{Scheduled, Scheduler};
use regions::Partition;

/// A longer kernel takes too long to build twice.
const MAX_RIVAL_LENGTH: u32 = 1500;

/// A kernel that is ready for LLVM's code generator.
pub struct Compiled {
    module: Module,
    machine: Machine,
    assumes: Variant,
    /// All but the image.
    description: CpuCode,
    rival: Option<Box<Compiled>>,
}

/// The entries of the pipeline that follow those of `lower`, in order.
pub fn passes() -> Vec<PassInfo> {
    Vec::new()
}

pub fn compile(
    program: &program::Module,
    kernel: usize,
    target: Isa,
    variant: &Variant,
    runner: &Runner,
) -> Result<Compiled> {
    compile_as(program, kernel, target, variant, runner, Approach::Usual)
}

#[derive(Clone, Copy, PartialEq)]
enum Approach {
    Usual,
    /// Takes the other side of each close call.
    Contrary,
    /// Runs work-items as coroutines instead of cutting the kernel into regions.
    Turns,
}

fn compile_as(
    program: &program::Module,
    kernel: usize,
    target: Isa,
    variant: &Variant,
    runner: &Runner,
    approach: Approach,
) -> Result<Compiled> {
    let Isa::X86(level) = target;
    let machine = machine(level, variant.quick)?;
    let required_width = program.kernels.get(kernel).and_then(|info| info.required_sub_group_size);
    let sub_group_width = required_width.unwrap_or(target.sub_group_width());
    let traits = lower::Traits {
        library: Flavour::Cpu,
        has_lockstep_lanes: true,
        has_half_fma: false,
        reciprocal_estimate: None,
        has_saturating_conversions: false,
        has_ordered_zeros: false,
        can_merge_groups: true,
        has_quick_tier: true,
        emulates_suspension: true,
        has_fma: level >= X86Level::Avx2,
        has_fine_estimates: level >= X86Level::Avx512,
        sub_group_width,
        machine: Some(&machine),
    };
    let mut lowered = lower::kernel(program, kernel, &traits, variant, runner)?;
    let workload =
        variant.quick.then(|| workload::describe(lowered.function, lowered.module.layout()));
    let (info, pauses) = (&program.kernels[kernel], approach == Approach::Turns);
    let mut prepared =
        prepare::kernel(&mut lowered, info, &machine, level, sub_group_width, pauses)?;
    let Lowered { module, function, assumptions, .. } = lowered;

    let length = function.instructions().len() as u32;
    let Some(partition) =
        Partition::new(&module, function, prepared.premises, &mut prepared.memory)?
    else {
        return compile_as(program, kernel, target, variant, runner, Approach::Turns);
    };
    let is_contrary = approach == Approach::Contrary;
    let scheduler = Scheduler {
        module: &module,
        machine: &machine,
        partition: &partition,
        kernel: &prepared,
        is_contrary,
        has_doubts: false.into(),
    };
    let regions = (0..partition.region_count())
        .map(|index| scheduler.schedule(index))
        .collect::<Result<Vec<_>>>()?;
    let needs_rival = scheduler.has_doubts.get() && !is_contrary && length <= MAX_RIVAL_LENGTH;
    let driver = Driver { regions: &regions, kernel: &prepared };
    let entry = driver.build(&module, &partition);
    let mut description = CpuCode {
        static_local_bytes: prepared.static_local_bytes,
        groups_wait: prepared.groups_wait,
        slots: driver.slots(),
        leading: prepared.axes.leading,
        step_columns: if prepared.is_flat { regions[0].step().columns() } else { 1 },
        instructions: (!partition.has_loops).then_some(length),
        workload: workload.unwrap_or_default(),
        report: report(&regions, prepared.axes.leading),
        ..CpuCode::default()
    };
    function.erase();
    finish::module(&module, entry, &machine, &mut prepared)?;
    description.slot_bytes = prepared.memory.bytes_a_slot();
    if !variant.quick && regions.iter().all(|region| region.step().lanes() == 1) {
        // This comes last, as LLVM's passes would undo it.
        module.functions().for_each(|function| reassociate::shorten(&module, function));
    }
    // Both have taken their assumptions before they differ.
    let rival = needs_rival.then(|| {
        compile_as(program, kernel, target, variant, runner, Approach::Contrary).map(Box::new)
    });
    Ok(Compiled {
        module,
        machine,
        assumes: assumptions.taken(),
        description,
        rival: rival.transpose()?,
    })
}

fn report(regions: &[Scheduled], leading: usize) -> String {
    let parts =
        regions.iter().zip(1..).map(|(region, number)| format!("part {number}: {region}\n"));
    parts.chain((leading != 0).then(|| format!("lanes run along dimension {leading}\n"))).collect()
}

fn machine(level: X86Level, quick: bool) -> Result<Machine> {
    let cpu = match level {
        X86Level::Sse2 => "x86-64",
        X86Level::Sse4 => "x86-64-v2",
        X86Level::Avx2 => "x86-64-v3",
        X86Level::Avx512 => "x86-64-v4",
    };
    let effort = if quick { Effort::Least } else { Effort::Normal };
    // `bextr` takes one cycle on AMD's processors, and on Intel's no more than a shift and a mask.
    Machine::new("x86_64-unknown-linux-gnu", cpu, "-prefer-256-bit,+fast-bextr", effort)
}

impl Compiled {
    pub fn code(self) -> Result<Code> {
        Ok(Code { assumes: self.assumes.clone(), body: Body::Cpu(self.emit()?) })
    }

    fn emit(self) -> Result<CpuCode> {
        Context::take_frame_bytes();
        let image =
            link::link(&self.machine.emit(&self.module, Output::Object)?, group_loops::ENTRY)?;
        let frame_bytes = Context::take_frame_bytes();
        let link::Image { bytes: image, entry, relocations, imports } = image;
        let rival = self.rival.map(|rival| rival.emit().map(Box::new)).transpose()?;
        Ok(CpuCode {
            image,
            entry,
            relocations,
            imports,
            frame_bytes,
            alternative: rival,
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
                let rival = if self.rival.is_some() {
                    "a close call: also built the other way, and launches time both\n"
                } else {
                    ""
                };
                format!(
                    "{report}{rival}local variables: {static_local_bytes} bytes\nprivate memory: {slot_bytes} bytes a work-item\n"
                )
            }
        })
    }
}
