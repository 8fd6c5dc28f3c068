//! Times OpenCL drivers side by side. Each case runs in a process of its own, which sees one
//! driver, and checks its result against the host's.

mod bench;
mod cases;
mod chart;
mod compare;
mod report;
mod soak;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    Bench(compare::Compare),
    Soak(soak::Soak),
    /// Time one case in this process
    Measure {
        case: String,
        #[command(flatten)]
        options: bench::Options,
    },
    /// Write every program that the cases build to a folder, each with its build options
    Programs {
        folder: PathBuf,
        #[command(flatten)]
        options: bench::Options,
    },
}

fn main() -> ExitCode {
    let result = match Verb::parse() {
        Verb::Bench(compare) => compare.execute(),
        Verb::Soak(soak) => soak.execute(),
        Verb::Programs { folder, options } => cases::save_programs(&folder, &options),
        Verb::Measure { case, options } => {
            println!("\n{}", cases::measure(&case, options).encode());
            Ok(())
        }
    };
    if let Err(error) = result {
        eprintln!("bench: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
