//! `ferrule`: shows the devices, runs programs on the driver and shows what their kernels do.

mod cache;
mod check;
mod compile;
mod info;
mod installation;
mod registration;
mod run;
mod summary;
mod trace;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use ferrule_runtime::process::complain;

/// Tools for the Ferrule OpenCL driver
#[derive(Parser)]
#[command(name = "ferrule", version)]
enum Verb {
    Info(info::Info),
    Run(run::Run),
    Compile(compile::Compile),
    Cache(cache::Cache),
    /// Make the driver visible to the active conda or virtual environment, or to the system
    Register(registration::Where),
    /// Undo what register did
    Unregister(registration::Where),
    /// Print the settings with which a shell's programs see this driver alone: eval "$(ferrule env)"
    Env,
    /// Print a script that completes this command in a shell
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual {
        folder: PathBuf,
    },
}

/// Unlike `print!`, takes a reader that has left, such as `head`, for no fault.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Unlike `eprint!`, never panics: where messages cannot be written, nothing is left to do.
fn tell(text: impl AsRef<[u8]>) {
    _ = io::stderr().write_all(text.as_ref());
}

fn execute(verb: Verb) -> Result<ExitCode> {
    match verb {
        Verb::Run(run) => return run.execute(),
        Verb::Info(info) => info.execute(),
        Verb::Compile(compile) => compile.execute(),
        Verb::Cache(cache) => cache.execute(),
        Verb::Register(place) => place.place()?.register(),
        Verb::Unregister(place) => place.place()?.unregister(),
        Verb::Env => registration::print_settings(),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Verb::command(), "ferrule", &mut script);
            print(script)
        }
        Verb::Manual { folder } => clap_mangen::generate_to(Verb::command(), &folder)
            .with_context(|| format!("cannot write in {}", folder.display())),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// clap's message without the usage that follows it.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let cause =
        lines.take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let cause = cause.collect::<Vec<_>>().join(" ").replace(" tip:", ";");
    cause.trim_start_matches("error: ").to_owned()
}

fn main() -> ExitCode {
    let verb = match Verb::try_parse() {
        Ok(verb) => verb,
        Err(help)
            if !help.use_stderr()
                || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            help.exit()
        }
        Err(error) => {
            complain(format_args!("{}", one_line(&error)));
            return ExitCode::from(2);
        }
    };
    execute(verb).unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
