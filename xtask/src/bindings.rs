//! `cargo xtask bindings`

mod header;
mod rust;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use self::header::Section;
use self::rust::Writer;
use crate::workspace::Workspace;

const CORE: &str = "crates/runtime/src/cl/core.rs";
const EXTENSIONS: &str = "crates/runtime/src/cl/extensions.rs";
const SLOTS: &str = "crates/icd/src/slots.rs";

/// The extensions to take from `cl_ext.h`, by the start of their names.
const WANTED: &[&str] = &[
    "cl_khr_",
    "cl_ext_",
    "cl_intel_required_subgroup_size",
    "cl_intel_unified_shared_memory",
    "cl_nv_device_attribute_query",
];

/// Write OpenCL's constants, types and dispatch order as Rust, from Khronos's headers
#[derive(clap::Args)]
pub struct Bindings {
    /// A checkout of KhronosGroup/OpenCL-Headers
    folder: PathBuf,
    /// Change nothing, and fail if the files differ from what the headers give
    #[arg(long)]
    check: bool,
}

impl Bindings {
    pub fn execute(self, workspace: &Workspace) -> Result<()> {
        let shell = &workspace.shell;
        let read = |name: &str| {
            let path = self.folder.join("CL").join(name);
            std::fs::read_to_string(&path)
                .with_context(|| format!("cannot read {}", path.display()))
        };
        let (core, extensions, icd) = (read("cl.h")?, read("cl_ext.h")?, read("cl_icd.h")?);
        let is_wanted =
            |section: &Section| WANTED.iter().any(|start| section.name.starts_with(start));
        let wanted: Vec<_> = header::sections(&extensions).into_iter().filter(is_wanted).collect();

        let mut writer = Writer::default();
        let files = [
            (CORE, credit("cl.h", &core)? + &writer.module("", &header::sections(&core))?),
            (
                EXTENSIONS,
                credit("cl_ext.h", &extensions)?
                    + &writer.module("use super::core::*;\n", &wanted)?,
            ),
            (SLOTS, credit("cl_icd.h", &icd)? + &rust::slots(&header::dispatch_slots(&icd))),
        ];
        for (path, text) in files {
            let text = cmd!(shell, "rustfmt --edition 2024").stdin(text).read()? + "\n";
            if self.check {
                ensure!(
                    shell.read_file(path)? == text,
                    "{path} differs from what the headers give"
                );
            } else {
                shell.write_file(path, text)?;
            }
        }
        Ok(())
    }
}

fn credit(name: &str, header: &str) -> Result<String> {
    let start = header.find("Copyright").with_context(|| format!("{name} names no copyright"))?;
    let copyright = header[start..].lines().next().unwrap_or_default();
    Ok(format!(
        "//! Generated from Khronos's `CL/{name}` by `cargo xtask bindings`. Do not edit it.\n//!\n\
         //! The header is {copyright}, under the Apache License 2.0.\n\n"
    ))
}
