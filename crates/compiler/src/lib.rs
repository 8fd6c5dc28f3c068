//! Compiles OpenCL C and SPIR-V to code for x86-64, AArch64 or a GPU.

mod analysis;
pub mod cpu;
pub mod front;
mod kept;
pub mod library;
pub mod llvm;
pub mod lower;
mod nvptx;
pub mod pipeline;
pub mod server;
pub mod spir;
mod spirv;
mod suspend;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};
use ferrule_binary::code::{Code, Target, Variant};
use ferrule_binary::explain::{Explanation, PassInfo, PassOptions};
use ferrule_binary::program::Module;
use ferrule_binary::protocol::Listing;

use crate::nvptx::Gpu;
use crate::pipeline::Runner;

/// The passes and analyses that make code for `target`, in order.
pub fn passes(target: &Target) -> Vec<PassInfo> {
    let own = match target {
        Target::Cpu(_) => cpu::passes(),
        Target::Nvidia { .. } | Target::Cuda(_) => nvptx::passes(),
    };
    [lower::passes(), own].concat()
}

/// Makes machine code for one kernel of an executable.
pub fn generate(
    program: &Module,
    kernel: usize,
    target: &Target,
    variant: &Variant,
) -> Result<Code> {
    let context = llvm::Context::enter();
    match *target {
        Target::Cpu(target) => {
            context.discard_names();
            cpu::compile(program, kernel, target, variant, &Runner::default())?.code()
        }
        Target::Nvidia { sm } => nvptx::generate(program, kernel, Gpu::direct(sm)?, variant),
        Target::Cuda(ptx) => nvptx::generate(program, kernel, Gpu::through_libcuda(ptx), variant),
    }
}

/// Describes, for people, what [`generate`] makes.
pub fn explain(
    program: &Module,
    kernel: usize,
    target: &Target,
    variant: &Variant,
    listing: Listing,
    runner: &Runner,
) -> Result<String> {
    let _context = llvm::Context::enter();
    match *target {
        Target::Cpu(target) => {
            cpu::compile(program, kernel, target, variant, runner)?.listing(listing)
        }
        Target::Nvidia { sm } => {
            nvptx::explain(program, kernel, Gpu::direct(sm)?, variant, listing, runner)
        }
        Target::Cuda(ptx) => {
            nvptx::explain(program, kernel, Gpu::through_libcuda(ptx), variant, listing, runner)
        }
    }
}

/// Like [`explain`], with the dumps and times that `options` ask for. Fails only if those name a pass
/// that `target` does not have.
pub fn inspect(
    program: &Module,
    kernel: usize,
    target: &Target,
    variant: &Variant,
    listing: Listing,
    options: &PassOptions,
) -> Result<Explanation> {
    let unknown = options.unknown_name(&passes(target));
    ensure!(unknown.is_none(), "{target} has no pass `{}`", unknown.unwrap_or_default());
    let runner = Runner::new(options.clone());
    let made = match *target {
        // The CPU's code generator is no pass. It uses up the module, so the listing needs another run.
        Target::Cpu(isa) if options.time => {
            let generate = || {
                let _context = llvm::Context::enter();
                let compiled = cpu::compile(program, kernel, isa, variant, &runner)?;
                runner.time("generate-code", || compiled.code())
            };
            let disabled = options.disabled.clone();
            let silent = Runner::new(PassOptions { disabled, ..PassOptions::default() });
            (runner.time("other", generate))
                .and_then(|_| explain(program, kernel, target, variant, listing, &silent))
        }
        _ => runner.time("other", || explain(program, kernel, target, variant, listing, &runner)),
    };
    let listing = made.map_err(|error| format!("{error:#}"));
    let (dumps, times) = runner.finish();
    Ok(Explanation { listing, dumps, times })
}
