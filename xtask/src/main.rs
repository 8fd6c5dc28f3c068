//! The project's commands: `cargo xtask VERB`, one module a verb.

mod apps;
mod assemble;
mod bindings;
mod cts;
mod dist;
mod emulated;
mod forward;
mod install;
mod limit;
mod run;
mod system;
mod test;
mod toolchain;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::workspace::Workspace;

/// Builds, runs, tests and packages Ferrule
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Arguments {
    /// Name missing system packages instead of installing them
    #[arg(long, global = true)]
    no_system_packages: bool,
    /// Use the driver as it was last built
    #[arg(long, global = true)]
    no_build: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Install the system packages that the build needs
    Setup,
    Run(run::Run),
    Test(test::Test),
    Cts(cts::Cts),
    /// Time Ferrule, alone or beside other drivers
    Bench(forward::Forward),
    /// Run a random mix of work from many threads, check every result, and watch memory
    Soak(forward::Forward),
    /// Run generated kernels, and compare their results with an interpreter's
    Fuzz(forward::Fuzz),
    Apps(apps::Apps),
    Assemble(assemble::Assemble),
    Bindings(bindings::Bindings),
    Dist(dist::Dist),
    /// Build the driver and install it
    Install(install::Location),
    /// Remove what install wrote
    Uninstall(install::Location),
}

fn execute(arguments: Arguments) -> Result<()> {
    let mut workspace = Workspace::find()?;
    workspace.may_install = !arguments.no_system_packages;
    workspace.may_build = !arguments.no_build;
    match arguments.verb {
        Verb::Setup => workspace.provide(system::BUILD),
        Verb::Run(run) => run.execute(&workspace),
        Verb::Test(test) => test.execute(&mut workspace),
        Verb::Cts(cts) => cts.execute(&workspace),
        Verb::Bench(forward) => forward.execute(&workspace, "ferrule-bench", &["bench"]),
        Verb::Soak(forward) => forward.execute(&workspace, "ferrule-bench", &["soak"]),
        Verb::Fuzz(fuzz) => fuzz.execute(&workspace),
        Verb::Apps(apps) => apps.execute(&workspace),
        Verb::Assemble(assemble) => assemble.execute(&workspace),
        Verb::Bindings(bindings) => bindings.execute(&workspace),
        Verb::Dist(dist) => dist.execute(&workspace),
        Verb::Install(location) => location.install(&workspace),
        Verb::Uninstall(location) => location.uninstall(&workspace),
    }
}

fn main() -> ExitCode {
    match execute(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
