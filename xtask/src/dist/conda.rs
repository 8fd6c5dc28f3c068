//! The conda package, which registers the driver with its environment's loader.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use xshell::cmd;

use super::{LICENCE, Packing, VERSION, tree};
use crate::system::{Need, Probe, need};
use crate::toolchain::{GLIBC, Target};

const NAME: &str = "ferrule-opencl";
/// The installer puts the environment's path in its place.
const PLACEHOLDER: &str = "/opt/anaconda1anaconda2anaconda3";
const TOOLS: &[Need] = &[need("bzip2", "bzip2", Probe::Program("bzip2"))];

impl Packing<'_> {
    pub(super) fn conda(&self) -> Result<()> {
        self.workspace.provide(TOOLS)?;
        let (shell, tree) = (&self.workspace.shell, self.tree);
        let work = shell.create_temp_dir()?;
        let _folder = shell.push_dir(work.path());
        cmd!(shell, "cp -a {tree}/. .").run()?;
        shell.write_file(tree::REGISTRATION, tree::registration(Path::new(PLACEHOLDER)))?;

        let files = cmd!(shell, "find . ! -type d -printf %P\\n").read()?;
        let describe = |file: &str| -> Result<Value> {
            let (path, sum) = (work.path().join(file), cmd!(shell, "sha256sum {file}").read()?);
            let mut entry = json!({
                "_path": file,
                "path_type": if path.is_symlink() { "softlink" } else { "hardlink" },
                "sha256": sum.split(' ').next(),
                "size_in_bytes": path.metadata()?.len(),
            });
            if file == tree::REGISTRATION {
                (entry["prefix_placeholder"], entry["file_mode"]) =
                    (PLACEHOLDER.into(), "text".into());
            }
            Ok(entry)
        };
        let paths = files.lines().map(describe).collect::<Result<Vec<_>>>()?;
        let index = json!({
            "name": NAME, "version": VERSION, "build": "0", "build_number": 0, "license": LICENCE,
            "subdir": Target::HOST.names()[2], "depends": [format!("__glibc >={GLIBC}"), "ocl-icd"],
        });
        shell.write_file("info/index.json", index.to_string())?;
        shell.write_file(
            "info/paths.json",
            json!({"paths": paths, "paths_version": 1}).to_string(),
        )?;
        shell.write_file("info/files", files + "\n")?;
        let package = self.out.join(format!("{NAME}-{VERSION}-0.tar.bz2"));
        cmd!(shell, "chmod -R u=rwX,go=rX .").run()?;
        Ok(cmd!(shell, "tar --owner=0 --group=0 --sort=name -cjf {package} info bin etc lib share")
            .run()?)
    }
}
