//! `cargo xtask run`

use std::ffi::OsString;

use anyhow::Result;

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
        workspace.become_program(self.command)
    }
}
