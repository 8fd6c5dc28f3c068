//! `cargo xtask run`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::Workspace;

/// Build the driver and run a program on it; by default the gradient-phase example
#[derive(clap::Args)]
pub struct Run {
    /// The program and its arguments
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(mut self, workspace: &Workspace) -> Result<()> {
        workspace.build()?;
        if self.command.is_empty() {
            self.command =
                vec![workspace.release("gradient-phase").into(), workspace.target.clone().into()];
        }
        let launcher = workspace.launcher(None)?;
        let error = Command::new(&launcher[0]).args(&launcher[1..]).args(self.command).exec();
        Err(error).context("cannot start the ferrule command")
    }
}
