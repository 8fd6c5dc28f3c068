//! `cargo xtask install` and `uninstall`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::dist::tree::{self, REGISTRATION};
use crate::system;
use crate::workspace::Workspace;

const SYSTEM_PREFIX: &str = "/usr/local";
/// Lists the installed files, below the prefix.
const MANIFEST: &str = "lib/ferrule/manifest";

#[derive(clap::Args)]
pub struct Location {
    /// Write under DIR alone [default: /usr/local, registered in /etc/OpenCL/vendors]
    #[arg(long, value_name = "DIR")]
    pub prefix: Option<PathBuf>,
}

impl Location {
    fn prefix(&self) -> Result<PathBuf> {
        Ok(std::path::absolute(self.prefix.as_deref().unwrap_or(SYSTEM_PREFIX.as_ref()))?)
    }

    fn registration(&self) -> Result<PathBuf> {
        Ok(std::path::absolute(self.prefix.as_deref().unwrap_or("/".as_ref()))?.join(REGISTRATION))
    }

    /// `program`, run as root if it has to change the system.
    fn command<'a>(&self, shell: &'a Shell, program: &str) -> Result<Cmd<'a>> {
        if self.prefix.is_some() {
            return Ok(shell.cmd(program));
        }
        // sudo keeps a strict umask, under which no user could load what root has written.
        Ok(system::as_root(shell, "sh")?.args(["-c", r#"umask 022 && exec "$@""#, "sh", program]))
    }

    pub fn install(&self, workspace: &Workspace) -> Result<()> {
        let (shell, prefix, registration) =
            (&workspace.shell, self.prefix()?, self.registration()?);
        let tree = tree::assemble(workspace, None)?;
        let files = cmd!(shell, "find {tree} ! -type d -printf %P\\n").read()?;
        let manifest = tree.join(MANIFEST);
        shell.write_file(&manifest, format!("{files}\n{MANIFEST}\n"))?;
        // `uninstall` reads it before it becomes root.
        cmd!(shell, "chmod 644 {manifest}").quiet().run()?;
        let entry = workspace.target.join("ferrule.icd");
        shell.write_file(&entry, tree::registration(&prefix))?;

        self.command(shell, "mkdir")?.arg("-p").arg(&prefix).run()?;
        // New files, since running programs have the old ones mapped.
        self.command(shell, "cp")?
            .args(["-dRT", "--remove-destination"])
            .args([&tree, &prefix])
            .run()?;
        self.command(shell, "install")?
            .args(["-D", "-m644"])
            .args([&entry, &registration])
            .run()?;
        println!("Installed. Try: {} info", prefix.join("bin/ferrule").display());
        if self.prefix.is_some() {
            println!("For programs to see it without `ferrule run`, use `ferrule register`.");
        }
        Ok(())
    }

    pub fn uninstall(&self, workspace: &Workspace) -> Result<()> {
        let (shell, prefix) = (&workspace.shell, self.prefix()?);
        let manifest = shell.read_file(prefix.join(MANIFEST)).ok();
        let manifest = manifest
            .with_context(|| format!("Ferrule is not installed in {}", prefix.display()))?;
        let files: Vec<PathBuf> = manifest.lines().map(|file| prefix.join(file)).collect();
        // The registration may by now belong to another installation.
        let ours = |path: &PathBuf| {
            std::fs::read(path).is_ok_and(|text| text == tree::registration(&prefix))
        };
        let registration = Some(self.registration()?).filter(ours);
        self.command(shell, "rm")?.arg("-f").args(&registration).args(&files).run()?;

        let mut folders: Vec<&Path> = files.iter().filter_map(|file| file.parent()).collect();
        folders.retain(|folder| folder.ends_with("ferrule") && folder.is_dir());
        folders.sort();
        folders.dedup();
        self.command(shell, "rmdir")?.arg("--ignore-fail-on-non-empty").args(folders).run()?;
        println!("Removed Ferrule from {}.", prefix.display());
        Ok(())
    }
}
