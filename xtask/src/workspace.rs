//! Where things are in the checkout, and how the driver is built.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::system;

pub struct Workspace {
    /// Runs commands in the root of the checkout. This process stays in the user's folder.
    pub shell: Shell,
    pub target: PathBuf,
    pub may_install: bool,
    pub may_build: bool,
}

impl Workspace {
    pub fn find() -> Result<Workspace> {
        let manifest = std::env::var_os("CARGO_MANIFEST_DIR").context("run me as `cargo xtask`")?;
        let shell = Shell::new()?;
        shell.change_dir(Path::new(&manifest).parent().context("xtask has no parent folder")?);
        // This executable is TARGET/PROFILE/xtask, wherever Cargo's settings put TARGET.
        let executable = std::env::current_exe()?;
        let target = executable.ancestors().nth(2).context("xtask is not in a target folder")?;
        shell.set_var("CARGO_TARGET_DIR", target);
        Ok(Workspace { shell, target: target.to_owned(), may_install: true, may_build: true })
    }

    pub fn release(&self, file: &str) -> PathBuf {
        self.target.join("release").join(file)
    }

    pub fn provide(&self, needs: &[system::Need]) -> Result<()> {
        system::provide(&self.shell, needs, self.may_install)
    }

    /// Builds what a plain `cargo build --release` does, so that the two share their work.
    pub fn build(&self) -> Result<()> {
        if !self.may_build {
            return Ok(());
        }
        self.provide(system::BUILD)?;
        Ok(cmd!(self.shell, "cargo build --release --workspace").run()?)
    }

    /// The start of a command line that runs a program on Ferrule, or on `other`.
    pub fn launcher(&self, other: Option<&Path>) -> Result<Vec<OsString>> {
        let mut words = vec![self.release("ferrule").into(), "run".into()];
        if let Some(library) = other {
            let library =
                if library.exists() { std::path::absolute(library)? } else { library.into() };
            words.extend(["--driver".into(), library.into()]);
        }
        words.push("--".into());
        Ok(words)
    }

    /// Replaces this process with a program that runs on Ferrule.
    pub fn become_program(&self, words: impl IntoIterator<Item = OsString>) -> Result<()> {
        let launcher = self.launcher(None)?;
        let error = Command::new(&launcher[0]).args(&launcher[1..]).args(words).exec();
        Err(error).context("cannot start the ferrule command")
    }

    /// A virtual environment in the target folder with `packages` from PyPI. Returns its Python.
    pub fn python(&self, packages: &[&str]) -> Result<PathBuf> {
        self.provide(system::PYTHON)?;
        let folder = self.target.join("venv");
        let python = folder.join("bin/python");
        if !folder.join("bin/pip").exists() {
            cmd!(self.shell, "python3 -m venv {folder}").run()?;
        }
        cmd!(
            self.shell,
            "{python} -m pip install --quiet --disable-pip-version-check {packages...}"
        )
        .run()?;
        Ok(python)
    }
}
