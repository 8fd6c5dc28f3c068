//! `ferrule`: shows the devices, runs programs on the driver and shows what their kernels do.

mod installation;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Tools for the Ferrule OpenCL driver
#[derive(Parser)]
#[command(name = "ferrule", version)]
enum Verb {
    Run(run::Run),
}

fn main() -> ExitCode {
    let result = match Verb::parse() {
        Verb::Run(run) => run.execute(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("ferrule: {error:#}");
        ExitCode::FAILURE
    })
}
