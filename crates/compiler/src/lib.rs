//! Compiles OpenCL C and SPIR-V to x86-64 or GPU code.

pub mod front;
pub mod library;
pub mod llvm;
pub mod lower;
pub mod server;

use anyhow::{Result, bail};
use ferrule_binary::code::{Code, Target, Variant};
use ferrule_binary::program::Module;
use ferrule_binary::protocol::Listing;

/// Makes machine code for one kernel of an executable.
pub fn generate(_: &Module, _: usize, target: &Target, _: &Variant) -> Result<Code> {
    bail!("there is no code generator for {target:?}")
}

/// Describes, for people, what [`generate`] makes.
pub fn explain(_: &Module, _: usize, target: &Target, _: &Variant, _: Listing) -> Result<String> {
    bail!("there is no code generator for {target:?}")
}
