//! `cargo xtask fuzz`, and the workers that it starts.

use std::process::ExitCode;

use clap::Parser;
use ferrule_kernelgen::{Options, run, serve};

fn main() -> ExitCode {
    let options = Options::parse();
    let result = if options.serve { serve(options.device, options.mock) } else { run(&options) };
    result
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
