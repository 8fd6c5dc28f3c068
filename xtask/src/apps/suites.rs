//! Other projects' test suites.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::cmd;

use super::Trial;
use crate::limit::Ending;

const PYOPENCL: &str = "2026.1.5";

// Tests that fail through no fault of the driver; docs/applications.md gives each reason.
const PYOPENCL_DISPUTED: &[&str] = &["test/test_wrapper.py::test_get_info"];
const PIGLIT_DISPUTED: &[&str] = &[
    "api@clcreateprogramwithbinary",
    "api@clgetcommandqueueinfo",
    "api@clgetdeviceinfo",
    "api@clgetextensionfunctionaddressforplatform",
    "program@build@include-directories",
    "program@execute@amdgcn-f32-inline-immediates",
];

pub fn pyopencl(trial: &Trial) -> Result<String> {
    let (shell, package) = (&trial.workspace.shell, format!("pyopencl=={PYOPENCL}"));
    let python = trial.workspace.python(&[&package, "mako", "pytest", "scipy"])?;
    let downloads = trial.workspace.target.join("apps/downloads");
    let archive = downloads.join(format!("pyopencl-{PYOPENCL}.tar.gz"));
    if !archive.exists() {
        cmd!(shell, "{python} -m pip download --quiet --no-deps --no-binary pyopencl -d {downloads} {package}").run()?;
    }
    let (folder, tests) = (&trial.folder, format!("pyopencl-{PYOPENCL}/test"));
    cmd!(shell, "tar -xf {archive} -C {folder} --strip-components=1 {tests}").quiet().run()?;

    let mut command = trial.command(python);
    command.args([
        "-m",
        "pytest",
        "-v",
        "-rfEs",
        "--durations=20",
        "--rootdir=test",
        "-c/dev/null",
        "test",
    ]);
    let (_, output) = trial.attempt("pytest", command.env("PYOPENCL_TEST", "0:-1"))?;
    let last = output.lines().last().unwrap_or_default().trim_matches(['=', ' ']);
    let summary = last.split(" in ").next().unwrap_or(last);
    let failures =
        output.lines().filter(|line| line.starts_with("FAILED ") || line.starts_with("ERROR "));
    let names = failures.filter_map(|line| line.split(['[', ' ']).nth(1));
    let failed: Vec<&str> = names.filter(|name| !PYOPENCL_DISPUTED.contains(name)).collect();
    ensure!(summary.contains(" passed") && failed.is_empty(), "{summary}: {}", failed.join(", "));
    Ok(summary.to_owned())
}

pub fn piglit(trial: &Trial) -> Result<String> {
    let mut command = trial.command("piglit");
    command.args(["run", "--overwrite", "--no-concurrency", "--timeout=300", "cl", "results"]);
    trial.run("piglit", command.env("PIGLIT_COMPRESSION", "none"))?;
    let results: Value =
        serde_json::from_slice(&fs::read(trial.folder.join("results/results.json"))?)?;

    let (mut passed, mut skipped, mut failed) = (0, 0, Vec::new());
    for (name, test) in results["tests"].as_object().context("piglit reports no tests")? {
        match test["result"].as_str() {
            Some("pass") => passed += 1,
            Some("skip") => skipped += 1,
            _ => failed.push(name.as_str()),
        }
    }
    let summary = format!("{passed} passed, {} failed, {skipped} skipped", failed.len());
    failed.retain(|name| !PIGLIT_DISPUTED.contains(name));
    ensure!(passed > 0 && failed.is_empty(), "{summary}: {}", failed.join(", "));
    Ok(summary)
}

pub fn clblast(trial: &Trial) -> Result<String> {
    let shell = &trial.workspace.shell;
    let first =
        crate::system::find_program("clblast_test_xaxpy").context("CLBlast's tests are missing")?;
    let programs = shell.read_dir(first.with_file_name(""))?;
    let (mut routines, mut passed, mut failed) = (0, 0, Vec::new());
    for program in &programs {
        let Some(routine) =
            program.file_name().and_then(|name| name.to_str()?.strip_prefix("clblast_test_"))
        else {
            continue;
        };
        let (ending, output) = trial.attempt(routine, &mut trial.command(program))?;
        let counts = output
            .lines()
            .filter_map(|line| line.trim().strip_suffix(" test(s) passed")?.parse::<u64>().ok());
        passed += counts.sum::<u64>();
        routines += 1;
        if ending != Ending::Success {
            failed.push(routine);
        }
    }
    let summary = format!("{passed} tests of {routines} routines passed");
    ensure!(passed > 0 && failed.is_empty(), "{summary}; failures in {}", failed.join(", "));
    Ok(summary)
}
