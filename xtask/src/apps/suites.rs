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
const CLBLAST_DISPUTED: &[&str] = &["iHAMAX", "HAXPYBATCHED", "HGEMMBATCHED"];
const PIGLIT_DISPUTED: &[&str] = &[
    "api@clcreateprogramwithbinary",
    "api@clgetcommandqueueinfo",
    "api@clgetdeviceinfo",
    "api@clgetextensionfunctionaddressforplatform",
    "api@clsetkernelarg",
    "program@build@include-directories",
    "program@execute@amdgcn-f32-inline-immediates",
    "program@execute@builtin@builtin-float-tanpi-1.0.generated",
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

    let pytest = |options: &[&str]| {
        let mut command = trial.command(&python);
        command.args(["-m", "pytest", "--rootdir=.", "-c/dev/null"]).args(options);
        command.env("PYOPENCL_TEST", "0:-1");
        command
    };
    // What follows a function's name holds the device's, which differs between drivers.
    let listing = trial.run_reference("list", &mut pytest(&["--collect-only", "-q", "test"]))?;
    let tests = listing.lines().filter(|line| line.contains("::"));
    let tests = trial.sample(tests.filter_map(|line| line.split('[').next()));
    let (_, output) =
        trial.attempt("pytest", pytest(&["-v", "-rfEs", "--durations=20"]).args(tests))?;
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
    let list = ["print-cmd", "--format={name}", "cl"];
    let listing = trial.run_reference("list", trial.command("piglit").args(list))?;
    fs::write(trial.folder.join("tests.txt"), trial.sample(listing.lines()).join("\n"))?;
    let mut command = trial.command("piglit");
    command.args(["run", "--overwrite", "--no-concurrency", "--timeout=300"]);
    command.args(["--test-list=tests.txt", "cl", "results"]);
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
    let (mut passed, mut failed, mut faulty) = (0, 0, Vec::new());
    let routines = programs.iter().filter_map(|program| {
        Some((program.file_name()?.to_str()?.strip_prefix("clblast_test_")?, program))
    });
    for (routine, program) in trial.sample(routines) {
        let (ending, output) = trial.attempt(routine, &mut trial.command(program))?;
        // One part for each precision, such as `'SAXPY' routine ... 36 test(s) passed`.
        for part in output.split("Starting tests for the ").skip(1) {
            let count = |verdict: &str| {
                let before = part.split_once(&format!(" test(s) {verdict}"))?.0;
                before.rsplit([' ', 'm']).next()?.parse::<u64>().ok()
            };
            let (variant, failures) =
                (part.split('\'').nth(1).unwrap_or(routine), count("failed").unwrap_or(0));
            passed += count("passed").unwrap_or(0);
            failed += failures;
            if failures > 0 && !CLBLAST_DISPUTED.contains(&variant) {
                faulty.push(variant.to_owned());
            }
        }
        if ending != Ending::Success
            && (ending != Ending::Failure || !output.contains("Error rate"))
        {
            faulty.push(format!("{routine} ({ending:?})"));
        }
    }
    let summary = format!("{passed} passed, {failed} failed");
    ensure!(passed > 0 && faulty.is_empty(), "{summary}: {}", faulty.join(", "));
    Ok(summary)
}
