//! `cargo xtask dist`

mod conda;
mod linux;
mod notices;
pub mod tree;

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::system;
use crate::toolchain::{GLIBC, Target, Toolchain};
use crate::workspace::Workspace;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "OpenCL driver for CPUs and NVIDIA GPUs";
const LICENCE: &str = "MIT OR Apache-2.0";

/// Make release packages in target/dist, which need only glibc 2.28
#[derive(clap::Args)]
pub struct Dist {
    #[arg(value_enum, default_values = ["tarball", "wheel", "deb", "rpm", "conda"])]
    formats: Vec<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tarball,
    Wheel,
    Deb,
    Rpm,
    Conda,
}

/// What a package is made of, and where it goes.
struct Packing<'a> {
    workspace: &'a Workspace,
    tree: &'a Path,
    out: &'a Path,
}

impl Dist {
    pub fn execute(self, workspace: &Workspace) -> Result<()> {
        let (shell, out) = (&workspace.shell, &workspace.target.join("dist"));
        let toolchain = Toolchain::for_old_glibc(workspace)?;
        let tree = &tree::assemble(workspace, Some(&toolchain))?;
        for name in tree::PROGRAMS {
            check_needs(shell, &toolchain, &tree.join("lib/ferrule").join(name))?;
        }
        shell.remove_path(out)?;
        shell.create_dir(out)?;
        let packing = Packing { workspace, tree, out };
        for format in self.formats {
            match format {
                Format::Tarball => {
                    let name = format!("ferrule-{VERSION}-{}-linux", Target::HOST.names()[0]);
                    let (archive, rename) =
                        (out.join(format!("{name}.tar.gz")), format!("s,^[.],{name},S"));
                    cmd!(shell, "tar --owner=0 --group=0 --sort=name --transform {rename} -C {tree} -czf {archive} .").run()?;
                }
                Format::Wheel => {
                    workspace.provide(system::PYTHON)?;
                    cmd!(shell, "python3 -B packaging/backend.py {tree} {out}").run()?;
                }
                Format::Deb => packing.deb()?,
                Format::Rpm => packing.rpm()?,
                Format::Conda => packing.conda()?,
            }
        }
        shell.read_dir(out)?.iter().for_each(|package| println!("{}", package.display()));
        Ok(())
    }
}

fn check_needs(shell: &Shell, toolchain: &Toolchain, program: &Path) -> Result<()> {
    let readelf = toolchain.tool("readelf");
    let listing = cmd!(shell, "{readelf} --wide --dynamic --version-info {program}").read()?;
    let excess = excess_needs(&listing);
    ensure!(excess.is_empty(), "{} needs more than glibc {GLIBC}: {excess:?}", program.display());
    Ok(())
}

/// The libraries, search paths and symbol versions in `readelf`'s output that an old system may lack.
fn excess_needs(listing: &str) -> Vec<&str> {
    const LIBRARIES: [&str; 8] =
        ["libc.", "libm.", "libdl.", "librt.", "libpthread.", "libutil.", "libgcc_s.", "ld-linux"];
    let numbers = |text: &str| text.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>();
    let is_excess = |word: &&str| match (word.strip_prefix('['), word.strip_prefix("GLIBC_")) {
        (Some(name), _) if name.contains(".so") => !LIBRARIES.iter().any(|it| name.starts_with(it)),
        (Some(name), _) => name.starts_with('/'),
        (_, Some(version)) => {
            !numbers(version).is_ok_and(|it| numbers(GLIBC).is_ok_and(|most| it <= most))
        }
        _ => false,
    };
    listing.split_whitespace().filter(is_excess).collect()
}

#[test]
fn newer_symbols_and_other_libraries_are_found() {
    let listing = "Shared library: [libc.so.6] [libstdc++.so.6] Library runpath: [/opt/lib]
        Name: GLIBC_2.3.4 Name: GLIBC_2.28 Name: GLIBC_2.34 Name: GLIBC_ABI_DT_RELR";
    assert_eq!(
        excess_needs(listing),
        ["[libstdc++.so.6]", "[/opt/lib]", "GLIBC_2.34", "GLIBC_ABI_DT_RELR"]
    );
}
