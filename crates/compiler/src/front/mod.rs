//! From source to a program: clang, linking, and what the API reports about the result.

mod clang;
mod files;
mod options;

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::llvm::Module;
pub use files::Files;
pub use options::{CompileOptions, LinkOptions};

/// Compiles OpenCL C to unoptimised spir64 IR in the current context. An error holds the log.
pub fn compile_source(source: &str, options: &str) -> Result<Module> {
    let options = CompileOptions::parse(options).map_err(|invalid| anyhow!(invalid.0))?;
    let (mut files, mut log) = (Files::new(source.as_bytes(), &[], Path::new("")), String::new());
    clang::compile(&mut files, &options, &mut log).ok_or_else(|| anyhow!(log))
}
