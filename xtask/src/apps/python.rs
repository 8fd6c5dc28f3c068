//! Python packages, each of which a script in `xtask/python` checks against a result without OpenCL.

use std::process::Command;

use anyhow::Result;

use super::Trial;

fn script(trial: &Trial, name: &str, packages: &[&str]) -> Result<Command> {
    let mut command = trial.command(trial.workspace.python(packages)?);
    command.arg(trial.workspace.shell.current_dir().join(format!("xtask/python/{name}_check.py")));
    Ok(command)
}

/// A script's last line sums it up.
fn summary(trial: &Trial, command: &mut Command) -> Result<String> {
    Ok(trial.run("script", command)?.lines().last().unwrap_or_default().to_owned())
}

pub fn opencv(trial: &Trial) -> Result<String> {
    let mut command = script(trial, "opencv", &["opencv-python-headless==4.*"])?;
    command.env("OPENCV_OPENCL_DEVICE", ":CPU:0").env("OPENCV_OPENCL_RAISE_ERROR", "1");
    summary(trial, command.env("FERRULE_TRACE", "trace.json"))
}

pub fn dpnp(trial: &Trial) -> Result<String> {
    let mut command = script(trial, "dpnp", &["dpnp"])?;
    command.env("LD_LIBRARY_PATH", trial.workspace.target.join("venv/lib"));
    summary(trial, command.env("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl"))
}

pub fn openmm(trial: &Trial) -> Result<String> {
    summary(trial, &mut script(trial, "openmm", &["openmm==8.*"])?)
}

pub fn tinygrad(trial: &Trial) -> Result<String> {
    summary(trial, script(trial, "tinygrad", &["numpy", "tinygrad"])?.env("DEV", "CL"))
}
