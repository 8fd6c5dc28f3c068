//! The files that every package and installation holds, laid out as under a prefix.
//!
//! The three programs find each other by lying side by side, so the tree works wherever it is put.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use super::notices;
use crate::toolchain::Toolchain;
use crate::workspace::Workspace;

pub const PROGRAMS: [&str; 3] = ["libferrule.so", "ferrulec", "ferrule"];
/// Where loaders look, below the root.
pub const REGISTRATION: &str = "etc/OpenCL/vendors/ferrule.icd";

pub fn registration(prefix: &Path) -> Vec<u8> {
    [prefix.join("lib/libferrule.so").as_os_str().as_bytes(), b"\n"].concat()
}

/// Without a toolchain, the programs are those of this machine's own build.
pub fn assemble(workspace: &Workspace, toolchain: Option<&Toolchain>) -> Result<PathBuf> {
    match toolchain.filter(|_| workspace.may_build) {
        Some(toolchain) => toolchain.cargo("build").args(notices::SHIPPED).run()?,
        None => workspace.build()?,
    }
    let (shell, tree) = (&workspace.shell, workspace.target.join("tree"));
    shell.remove_path(&tree)?;
    let home = shell.create_dir(tree.join("lib/ferrule"))?;
    for name in PROGRAMS {
        let from = toolchain.map_or(workspace.release(name), |it| it.release(name));
        let (strip, to) =
            (toolchain.map_or("strip".into(), |it| it.tool("strip")), home.join(name));
        cmd!(shell, "{strip} -o {to} {from}").quiet().run()?;
    }
    symlink("../lib/ferrule/ferrule", shell.create_dir(tree.join("bin"))?.join("ferrule"))?;
    symlink("ferrule/libferrule.so", tree.join("lib/libferrule.so"))?;

    let ferrule = home.join("ferrule");
    let share = tree.join("share");
    let manual = shell.create_dir(share.join("man/man1"))?;
    cmd!(shell, "{ferrule} manual {manual}").quiet().run()?;
    for (language, path) in [
        ("bash", "bash-completion/completions/ferrule"),
        ("fish", "fish/vendor_completions.d/ferrule.fish"),
        ("zsh", "zsh/site-functions/_ferrule"),
    ] {
        shell.write_file(
            share.join(path),
            cmd!(shell, "{ferrule} completions {language}").output()?.stdout,
        )?;
    }
    let documents = shell.create_dir(share.join("doc/ferrule"))?;
    for name in ["LICENSE-APACHE", "LICENSE-MIT"] {
        shell.copy_file(name, &documents)?;
    }
    shell.write_file(documents.join("THIRD-PARTY-NOTICES"), notices::collect(shell)?)?;
    cmd!(shell, "chmod -R u=rwX,go=rX {tree}").quiet().run()?;
    Ok(tree)
}
