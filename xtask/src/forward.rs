//! `cargo xtask bench`, `soak` and `fuzz`, which are programs of their own, built with optimisation.

use std::ffi::OsString;

use anyhow::Result;

use crate::emulated::Emulation;
use crate::toolchain::Target;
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

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Fuzz {
    /// Run on another architecture, under qemu. It must come first
    #[arg(long)]
    target: Option<Target>,
    #[command(flatten)]
    rest: Forward,
}

impl Fuzz {
    pub fn execute(self, workspace: &Workspace) -> Result<()> {
        const PROGRAM: &str = "ferrule-kernelgen";
        match self.target {
            Some(target) => Emulation::new(workspace, target)?.run(PROGRAM, &self.rest.arguments),
            None => self.rest.execute(workspace, PROGRAM, &[]),
        }
    }
}
