//! `ferrulec`, the compiler process. The driver starts it; people use `ferrule compile`.

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use ferrule_binary::protocol::BUILD;
use ferrule_compiler::server::{Limits, serve};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or("")).collect();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    match arguments {
        ["--version"] => println!("ferrulec {BUILD}"),
        ["serve", build, limits @ ..] => {
            ensure!(*build == BUILD, "it is build {BUILD}, but the driver needs build {build}");
            let [seconds, mebibytes] = limits else { bail!("the limits are missing") };
            serve(&Limits { seconds: seconds.parse()?, mebibytes: mebibytes.parse()? })?;
        }
        _ => bail!(
            "ferrulec is started by the Ferrule driver; to build a file, use `ferrule compile`"
        ),
    }
    Ok(())
}
