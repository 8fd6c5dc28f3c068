//! Instruction sets.

pub mod x86;
