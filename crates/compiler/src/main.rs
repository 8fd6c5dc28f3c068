//! `ferrulec FILE [OPTIONS]` prints the IR of an OpenCL C file.

use anyhow::{Context as _, Result};
use ferrule_compiler::{front, llvm::Context};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let source = std::fs::read_to_string(arguments.next().context("no file given")?)?;
    let options = arguments.collect::<Vec<_>>().join(" ");
    let _context = Context::enter();
    print!("{}", front::compile_source(&source, &options)?);
    Ok(())
}
