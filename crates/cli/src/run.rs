//! `ferrule run`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use ferrule_client::Driver;

use crate::installation;

/// Run a program on this driver, whether it is registered or not
#[derive(clap::Args)]
pub struct Run {
    /// Use another driver's library instead, to compare results
    #[arg(long, value_name = "LIBRARY")]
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
        Err(command.exec()).with_context(|| format!("cannot run {}", self.command[0].display()))
    }
}
