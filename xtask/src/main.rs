//! The project's commands: `cargo xtask VERB`, one module a verb.

mod bench;
mod cts;
mod limit;
mod run;
mod system;
mod test;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::workspace::Workspace;

/// Builds, runs, tests and packages Ferrule
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    /// Install the system packages that the build needs
    Setup,
    Run(run::Run),
    Test(test::Test),
    Cts(cts::Cts),
    /// Time Ferrule, alone or beside other drivers
    Bench(bench::Forward),
    /// Run a random mix of work from many threads, check every result, and watch memory
    Soak(bench::Forward),
}

fn execute(verb: Verb) -> Result<()> {
    let workspace = Workspace::find()?;
    match verb {
        Verb::Setup => system::provide(&workspace.shell, system::BUILD),
        Verb::Run(run) => run.execute(&workspace),
        Verb::Test(test) => test.execute(&workspace),
        Verb::Bench(forward) => forward.execute(&workspace, "bench"),
        Verb::Soak(forward) => forward.execute(&workspace, "soak"),
        Verb::Cts(cts) => cts.execute(&workspace),
    }
}

fn main() -> ExitCode {
    match execute(Verb::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
