//! `cargo xtask bench`, `soak` and `fuzz`, which are programs of their own, built with optimisation.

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
    pub fn execute(self, workspace: &Workspace, program: &str, first: &[&str]) -> Result<()> {
        workspace.build()?;
        let words = std::iter::once(workspace.release(program).into());
        workspace
            .become_program(words.chain(first.iter().map(OsString::from)).chain(self.arguments))
    }
}
