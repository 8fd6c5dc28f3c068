//! Compiles OpenCL C and SPIR-V to x86-64 or GPU code.

pub mod front;
pub mod library;
pub mod llvm;
pub mod lower;
