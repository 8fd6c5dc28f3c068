//! The CPU back end.
//!
//! `prepare` moves a lowered kernel's memory and ids to [`place::Place`]s, `regions` cuts it at its
//! barriers, `schedule` chooses how each region runs, `driver` puts loops around them, in which
//! `widen` emits the vector code, and `link` makes an image of LLVM's output.

mod analysis;
mod bound;
mod driver;
mod effects;
mod finish;
mod leaves;
mod link;
mod pattern;
mod place;
mod plan;
mod prepare;
mod regions;
mod schedule;
#[cfg(test)]
mod tests;
mod turns;
mod wide_masks;
mod widen;

use anyhow::Result;
use ferrule_binary::code::x86::X86Code;
use ferrule_binary::code::{Body, Code, Variant, X86Level, X86Target};
use ferrule_binary::program;
use ferrule_binary::protocol::Listing;

use crate::llvm::{Effort, Machine, Module, Output, Value};
use crate::lower::{self, Lowered, primitive};
use analysis::Setting;
use prepare::axes::Axes;
use prepare::private::PrivateMemory;
use regions::Partition;
use schedule::Scheduler;

const CLEAN_QUICK: &str = "always-inline,globaldce,function(mem2reg)";

const CLEAN: &str = "always-inline,globaldce,function(sroa,early-cse,jump-threading,simplifycfg,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,adce,simplifycfg)";

/// A kernel that is ready for LLVM's code generator.
pub struct Compiled {
    module: Module,
    machine: Machine,
    assumes: Variant,
    /// All but the image.
    description: X86Code,
}

pub fn compile(
    program: &program::Module,
    kernel: usize,
    target: X86Target,
    variant: &Variant,
) -> Result<Compiled> {
    let level = target.level;
    let machine = machine(level, variant.quick)?;
    let required_width = program.kernels.get(kernel).and_then(|info| info.required_sub_group_size);
    let sub_group_width = required_width.unwrap_or(level.sub_group_width());
    let traits = lower::Traits {
        is_gpu: false,
        has_fma: level >= X86Level::Avx2,
        sub_group_width,
        machine: Some(&machine),
    };
    let Lowered { module, function, mut assumptions, is_flat } =
        lower::kernel(program, kernel, &traits, variant)?;
    let block_size = program.kernels[kernel].block_size;

    let sub_group =
        primitive::any_called(&module, &primitive::SUB_GROUP).then_some(sub_group_width);
    let takes_turns = sub_group.is_some() && turns::insert_pauses(&module, function);
    let axes = Axes::choose(&mut assumptions, is_flat, sub_group, plan::native_width(level));
    let mut memory = PrivateMemory::default();
    prepare::drop_hints(function);
    if !variant.quick {
        prepare::expand_small_copies(function);
    }
    memory.adopt_variables(&module, function, !variant.quick);
    prepare::forget_alignment(function);
    let static_local_bytes = prepare::place_local_variables(&module, function);
    let sizes = prepare::MemorySizes {
        block: block_size,
        static_local: static_local_bytes,
        slot: memory.slot_bytes,
    };
    prepare::answer_space_queries(&module, function, &sizes);
    finish::mark_local_atomics(function);
    axes.apply(&module, function, is_flat);
    let length = function.instructions().len() as u32;

    let setting = Setting { layout: module.layout(), narrow: variant.narrow, has_rows: true };
    let partition = Partition::new(&module, function, setting, &mut memory)?;
    let extents = axes.known_extents();
    let scheduler = Scheduler {
        module: &module,
        machine: &machine,
        partition: &partition,
        setting,
        level,
        quick: variant.quick,
        sub_group,
        extents,
    };
    let regions = (0..partition.region_count())
        .map(|index| scheduler.schedule(index))
        .collect::<Result<Vec<_>>>()?;
    let driver = driver::Driver { regions: &regions, axes, is_flat, takes_turns, setting, level };
    let mut entry = driver.build(&module, &partition, block_size);
    let description = X86Code {
        static_local_bytes,
        slot_bytes: memory.slot_bytes,
        slots: driver.slots(),
        instructions: (!partition.has_loops).then_some(length),
        report: regions
            .iter()
            .zip(1..)
            .map(|(region, number)| format!("part {number}: {region}\n"))
            .collect(),
        ..X86Code::default()
    };

    function.erase();
    module.run_passes("globaldce", None)?;
    if takes_turns {
        entry = turns::schedule(&module, entry, axes, sub_group_width)?;
    }
    finish::lower_primitives(&module, level);
    finish::simplify_local_atomics(&module);
    module
        .functions()
        .filter(|function| !function.is_declaration())
        .for_each(|function| tune(function, level));
    module.verify()?;
    module.run_passes(if variant.quick { CLEAN_QUICK } else { CLEAN }, Some(&machine))?;
    if level < X86Level::Avx512 && !variant.quick {
        wide_masks::widen_masks(entry);
        entry.run_passes("dce", None)?;
    }
    Ok(Compiled { module, machine, assumes: assumptions.taken(), description })
}

fn machine(level: X86Level, quick: bool) -> Result<Machine> {
    let cpu = match level {
        X86Level::Sse2 => "x86-64",
        X86Level::Sse4 => "x86-64-v2",
        X86Level::Avx2 => "x86-64-v3",
        X86Level::Avx512 => "x86-64-v4",
    };
    Machine::new(
        "x86_64-unknown-linux-gnu",
        cpu,
        "-prefer-256-bit",
        if quick { Effort::Least } else { Effort::Normal },
    )
}

fn tune(function: Value, level: X86Level) {
    function.set_string_attribute("prefer-vector-width", &(level.vector_bytes() * 8).to_string());
    // A frame larger than the guard page must not step over it.
    function.set_string_attribute("probe-stack", "inline-asm");
    function.set_string_attribute("frame-pointer", "none");
    function.remove_attribute("uwtable");
}

impl Compiled {
    pub fn code(self) -> Result<Code> {
        let image = link::link(&self.machine.emit(&self.module, Output::Object)?, driver::ENTRY)?;
        let link::Image { bytes: image, entry, relocations, imports } = image;
        Ok(Code {
            assumes: self.assumes,
            body: Body::X86(X86Code { image, entry, relocations, imports, ..self.description }),
        })
    }

    pub fn listing(self, listing: Listing) -> Result<String> {
        Ok(match listing {
            Listing::Ir => self.module.to_string(),
            Listing::Assembly => {
                String::from_utf8(self.machine.emit(&self.module, Output::Assembly)?)?
            }
            Listing::Report => {
                let X86Code { report, static_local_bytes, slot_bytes, .. } = self.description;
                format!(
                    "{report}local variables: {static_local_bytes} bytes\nprivate memory: {slot_bytes} bytes a work-item\n"
                )
            }
        })
    }
}
