//! `ferrule run`

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use ferrule_client::Driver;
use nix::sys::signal::Signal;

use crate::{installation, trace};

/// Run a program on this driver, whether it is registered or not
#[derive(clap::Args)]
pub struct Run {
    /// Record API calls, builds, transfers and kernels for Perfetto, and sum up each kernel's time
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Use another driver's library instead, to compare results
    #[arg(long, value_name = "LIBRARY", conflicts_with = "trace")]
    driver: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let driver = match &self.driver {
            Some(library) => Driver::foreign(library)?,
            None => Driver::new(&installation::library()?)?,
        };
        let mut command = Command::new(&self.command[0]);
        driver.select(command.args(&self.command[1..]));
        match &self.trace {
            Some(path) => self.traced(command, path),
            None => Err(command.exec()).with_context(|| self.cannot_run()),
        }
    }

    fn cannot_run(&self) -> String {
        format!("cannot run {}", self.command[0].display())
    }

    fn traced(&self, mut command: Command, path: &Path) -> Result<ExitCode> {
        let cannot_write = || format!("cannot write {}", path.display());
        trace::open(path).with_context(cannot_write)?;
        command.env("FERRULE_TRACE", std::path::absolute(path)?);
        let mut program = command.spawn().with_context(|| self.cannot_run())?;
        // The terminal sends these to the program too. Outlive it, to finish the trace.
        (Signal::SIGINT | Signal::SIGQUIT).thread_block()?;
        let status = program.wait()?;
        eprint!("\n{}", trace::close(path).with_context(cannot_write)?);
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
        Ok(ExitCode::from(code as u8))
    }
}
