//! `cargo xtask bench` and `soak`, which are a program of their own, built with optimisation.

use std::ffi::OsString;

use anyhow::Result;

use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Forward {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Forward {
    pub fn execute(self, workspace: &Workspace, verb: &str) -> Result<()> {
        workspace.build()?;
        let program = [workspace.release("ferrule-bench").into(), verb.into()];
        workspace.become_program(program.into_iter().chain(self.arguments))
    }
}
