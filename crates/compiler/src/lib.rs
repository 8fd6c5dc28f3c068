//! Compiles OpenCL C and SPIR-V to x86-64 or GPU code.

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

use anyhow::Result;
use ferrule_binary::code::{Code, Target, Variant};
use ferrule_binary::explain::PassInfo;
use ferrule_binary::program::Module;
use ferrule_binary::protocol::Listing;

use crate::pipeline::Runner;

/// The passes and analyses that make code for `target`, in order.
pub fn passes(target: &Target) -> Vec<PassInfo> {
    let own = match target {
        Target::Cpu(_) => cpu::passes(),
        Target::Nvidia { .. } => Vec::new(),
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
        Target::Nvidia { sm } => nvptx::generate(program, kernel, sm, variant),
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
        Target::Nvidia { sm } => nvptx::explain(program, kernel, sm, variant, listing, runner),
    }
}
