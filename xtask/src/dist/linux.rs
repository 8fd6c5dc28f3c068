//! The packages of Linux distributions, which install under `/usr` and register the driver.

use std::path::Path;

use anyhow::Result;
use xshell::{TempDir, cmd};

use super::{LICENCE, Packing, SUMMARY, VERSION, tree};
use crate::system::{Need, Probe, need};
use crate::toolchain::{GLIBC, Target};

const NAME: &str = "ferrule-opencl-icd";
const DESCRIPTION: &str = "The installable client driver, its compiler and the ferrule command.";
const DEB: &[Need] = &[need("dpkg", "dpkg's tools", Probe::Program("dpkg-deb"))];
const RPM: &[Need] = &[need("rpm", "RPM's tools", Probe::Program("rpmbuild"))];

impl Packing<'_> {
    /// A folder whose `root` has the files as they are installed.
    fn stage(&self) -> Result<TempDir> {
        let (shell, tree) = (&self.workspace.shell, self.tree);
        let work = shell.create_temp_dir()?;
        let root = shell.create_dir(work.path().join("root"))?;
        cmd!(shell, "cp -a {tree} {root}/usr").run()?;
        // Not listed as a configuration file, so that removing the package removes it.
        shell.write_file(root.join(tree::REGISTRATION), tree::registration(Path::new("/usr")))?;
        cmd!(shell, "chmod -R u=rwX,go=rX {root}").run()?;
        Ok(work)
    }

    pub(super) fn deb(&self) -> Result<()> {
        self.workspace.provide(DEB)?;
        let (shell, work, architecture) =
            (&self.workspace.shell, self.stage()?, Target::HOST.names()[1]);
        let _folder = shell.push_dir(work.path());
        let usage = cmd!(shell, "du -sk root").read()?;
        let kibibytes = usage.split_whitespace().next().unwrap_or_default();
        let control = [
            format!("Package: {NAME}"),
            format!("Version: {VERSION}"),
            format!("Architecture: {architecture}"),
            "Maintainer: The Ferrule contributors".into(),
            format!("Installed-Size: {kibibytes}"),
            format!(
                "Depends: libc6 (>= {GLIBC}), libgcc-s1 | libgcc1, ocl-icd-libopencl1 | libopencl1"
            ),
            "Provides: opencl-icd".into(),
            "Section: libs".into(),
            "Priority: optional".into(),
            format!("Description: {SUMMARY}\n {DESCRIPTION}\n"),
        ];
        shell.write_file("root/DEBIAN/control", control.join("\n"))?;
        let package = self.out.join(format!("{NAME}_{VERSION}_{architecture}.deb"));
        cmd!(shell, "chmod -R u=rwX,go=rX root/DEBIAN").run()?;
        Ok(cmd!(shell, "dpkg-deb --root-owner-group -Zxz -z3 --build root {package}").run()?)
    }

    pub(super) fn rpm(&self) -> Result<()> {
        self.workspace.provide(RPM)?;
        let (shell, work, architecture) =
            (&self.workspace.shell, self.stage()?, Target::HOST.names()[0]);
        let (work, _folder) = (work.path(), shell.push_dir(work.path()));
        let files = cmd!(
            shell,
            "find root ! -type d -printf /%P\\n -o -name ferrule -printf '%%dir /%P\\n'"
        )
        .read()?;
        let specification = [
            // The programs are stripped already, and RHEL 8 reads xz.
            "%global __os_install_post %{nil}",
            "%global _build_id_links none",
            "%global _binary_payload w3.xzdio",
            &format!(
                "Name: {NAME}\nVersion: {VERSION}\nRelease: 1\nSummary: {SUMMARY}\nLicense: {LICENCE}"
            ),
            &format!(
                "AutoReqProv: no\nRequires: glibc >= {GLIBC}, libgcc, libOpenCL.so.1()(64bit)"
            ),
            &format!("%description\n{DESCRIPTION}"),
            "%install\ncp -a \"%{_topdir}/root/.\" \"%{buildroot}\"",
            &format!("%files\n{files}\n"),
        ];
        shell.write_file("ferrule.spec", specification.join("\n"))?;
        let top = format!("_topdir {}", work.display());
        cmd!(shell, "rpmbuild --quiet -bb --target {architecture} --define {top} ferrule.spec")
            .run()?;
        let package = format!("RPMS/{architecture}/{NAME}-{VERSION}-1.{architecture}.rpm");
        Ok(shell.copy_file(package, self.out)?)
    }
}
