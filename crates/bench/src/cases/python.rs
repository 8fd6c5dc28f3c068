//! Calls from PyOpenCL.

use std::process::Command;

use anyhow::{Result, ensure};

use super::Cases;
use crate::bench::Bench;

pub fn register(cases: &mut Cases) {
    for name in ["launch", "expression", "reduction", "scan", "to_device_and_back"] {
        cases.add(format!("pyopencl/{name}"), move |b| run(b, name));
    }
}

fn run(b: &Bench, name: &str) -> Result<()> {
    let python = |code: &str| {
        let size = b.pick(10_000, 2_000_000, 50_000_000).to_string();
        Command::new(&b.options.python)
            .args(["-c", code, name, b.options.device.name(), &size])
            .args(&b.program_folder)
            // A program from its cache has no source to save.
            .envs(b.program_folder.as_ref().map(|_| ("PYOPENCL_NO_CACHE", "1")))
            .output()
    };
    let finds = "import importlib.util as u; assert u.find_spec('pyopencl')";
    b.require(python(finds).is_ok_and(|output| output.status.success()), "PyOpenCL")?;
    let output = python(include_str!("../../python/calls.py"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} {}", output.status, errors.lines().last().unwrap_or(""));
    let samples =
        String::from_utf8(output.stdout)?.lines().map(str::parse).collect::<Result<_, _>>()?;
    b.seconds.set(Some(b.options.typical(samples)));
    Ok(())
}
