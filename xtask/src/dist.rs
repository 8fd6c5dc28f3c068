//! `cargo xtask dist`

mod notices;
pub mod tree;

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::system::{self, Need, Probe, need};
use crate::workspace::Workspace;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DEB: &[Need] = &[need("dpkg-dev", "dpkg's tools", Probe::Program("dpkg-shlibdeps"))];

/// Make release packages in target/dist
#[derive(clap::Args)]
pub struct Dist {
    #[arg(value_enum, default_values = ["tarball", "wheel", "deb"])]
    formats: Vec<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tarball,
    Wheel,
    Deb,
}

impl Dist {
    pub fn execute(self, workspace: &Workspace) -> Result<()> {
        let (shell, out) = (&workspace.shell, workspace.target.join("dist"));
        let tree = tree::assemble(workspace)?;
        shell.remove_path(&out)?;
        shell.create_dir(&out)?;
        for format in self.formats {
            match format {
                Format::Tarball => {
                    let name = format!("ferrule-{VERSION}-{}-linux", std::env::consts::ARCH);
                    let (archive, rename) =
                        (out.join(format!("{name}.tar.gz")), format!("s,^[.],{name},S"));
                    cmd!(shell, "tar --owner=0 --group=0 --sort=name --transform {rename} -C {tree} -czf {archive} .").run()?;
                }
                Format::Wheel => {
                    workspace.provide(system::PYTHON)?;
                    cmd!(shell, "python3 packaging/backend.py {tree} {out}").run()?;
                }
                Format::Deb => {
                    workspace.provide(DEB)?;
                    deb(shell, &tree, &out)?;
                }
            }
        }
        shell.read_dir(&out)?.iter().for_each(|package| println!("{}", package.display()));
        Ok(())
    }
}

fn deb(shell: &Shell, tree: &Path, out: &Path) -> Result<()> {
    const NAME: &str = "ferrule-opencl-icd";
    let work = shell.create_temp_dir()?;
    let _folder = shell.push_dir(work.path());
    shell.create_dir("root")?;
    cmd!(shell, "cp -a {tree} root/usr").run()?;
    // Not listed as a configuration file, so that removing the package removes it.
    shell.write_file(
        format!("root/{}", tree::REGISTRATION),
        tree::registration(Path::new("/usr")),
    )?;

    shell.write_file("debian/control", "")?;
    shell.create_dir("root/DEBIAN")?;
    let programs = tree::PROGRAMS.map(|name| format!("root/usr/lib/ferrule/{name}"));
    let libraries = cmd!(shell, "dpkg-shlibdeps -O {programs...}").read()?;
    let libraries =
        libraries.strip_prefix("shlibs:Depends=").context("dpkg-shlibdeps found nothing")?;
    let usage = cmd!(shell, "du -sk root").read()?;
    let kibibytes = usage.split_whitespace().next().unwrap_or_default();
    let control = [
        format!("Package: {NAME}"),
        format!("Version: {VERSION}"),
        "Architecture: amd64".into(),
        "Maintainer: The Ferrule contributors".into(),
        format!("Installed-Size: {kibibytes}"),
        format!("Depends: {libraries}, ocl-icd-libopencl1 | libopencl1"),
        "Provides: opencl-icd".into(),
        "Section: libs".into(),
        "Priority: optional".into(),
        "Description: OpenCL driver for x86-64 CPUs and NVIDIA Hopper GPUs".into(),
        " The installable client driver, its compiler and the ferrule command.\n".into(),
    ];
    shell.write_file("root/DEBIAN/control", control.join("\n"))?;
    let package = out.join(format!("{NAME}_{VERSION}_amd64.deb"));
    cmd!(shell, "chmod -R u=rwX,go=rX root").run()?;
    Ok(cmd!(shell, "dpkg-deb --root-owner-group -Zxz -z3 --build root {package}").run()?)
}
