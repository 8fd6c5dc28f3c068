//! `cargo xtask cts`

mod suites;

use std::ffi::OsString;
use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use self::suites::{SUITES, Suite};
use crate::limit::{self, Ending};
use crate::workspace::Workspace;

/// Run Khronos conformance suites that are already built, and print a table
///
/// Each test gets its own process, so a crash or hang costs one test.
#[derive(clap::Args)]
pub struct Cts {
    /// The build folder of OpenCL-CTS, or its test_conformance folder
    folder: PathBuf,
    /// SUITE or SUITE:TEST, where a trailing * matches anything [default: every suite]
    filters: Vec<String>,
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "gpu"])]
    device: String,
    /// Count a test as hung after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 1800)]
    timeout: u32,
    /// Test another driver's library instead
    #[arg(long, value_name = "LIBRARY")]
    driver: Option<PathBuf>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    skipped: usize,
    failures: Vec<String>,
    seconds: u64,
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

/// The test patterns that `filters` give for a suite; none if it is not chosen.
fn patterns<'a>(filters: &'a [String], suite: &str) -> Vec<&'a str> {
    if filters.is_empty() {
        return vec!["*"];
    }
    let halves = filters.iter().map(|filter| filter.split_once(':').unwrap_or((filter, "*")));
    halves.filter(|(suites, _)| matches(suites, suite)).map(|(_, tests)| tests).collect()
}

impl Cts {
    pub fn execute(self, workspace: &Workspace) -> Result<()> {
        let nested = self.folder.join("test_conformance");
        let folder = std::path::absolute(if nested.is_dir() { &nested } else { &self.folder })?;
        ensure!(
            SUITES.iter().any(|suite| folder.join(suite.executable).is_file()),
            "{} holds no built conformance suite",
            folder.display()
        );
        for filter in &self.filters {
            if SUITES
                .iter()
                .all(|suite| patterns(std::slice::from_ref(filter), suite.name).is_empty())
            {
                let names: Vec<_> = SUITES.iter().map(|suite| suite.name).collect();
                bail!("{filter} names no suite; there are {}", names.join(", "));
            }
        }
        workspace.build()?;

        let launcher = workspace.launcher(self.driver.as_deref())?;
        let mut table =
            String::from("| Suite | Arguments | Passed | Failed | Skipped | Seconds |\n");
        table += "|---|---|--:|--:|--:|--:|\n";
        let mut failures = Vec::new();
        for suite in SUITES.iter().filter(|suite| !patterns(&self.filters, suite.name).is_empty()) {
            let logs = workspace.target.join("cts").join(suite.name);
            let tally = self.run_suite(suite, &folder.join(suite.executable), &launcher, &logs);
            let tally = tally.unwrap_or_else(|error| Tally {
                failures: vec![format!("{}: {error:#}", suite.name)],
                ..Tally::default()
            });
            let Tally { passed, skipped, seconds, .. } = tally;
            let (name, failed, words) = (suite.name, tally.failures.len(), suite.command_line());
            let words = if words.is_empty() { words } else { format!("`{words}`") };
            progress(&format!("{name}: {passed} passed, {failed} failed, {skipped} skipped\n"));
            table +=
                &format!("| {name} | {words} | {passed} | {failed} | {skipped} | {seconds} |\n");
            failures.extend(tally.failures);
        }
        print!("{table}");
        ensure!(failures.is_empty(), "{} failed:\n  {}", failures.len(), failures.join("\n  "));
        Ok(())
    }

    fn tests(&self, suite: &Suite, executable: &Path) -> Result<Vec<String>> {
        let listing = Command::new(executable).arg("--list").output();
        let listing = listing.with_context(|| format!("cannot run {}", executable.display()))?;
        let patterns = patterns(&self.filters, suite.name);
        let tests: Vec<String> = String::from_utf8_lossy(&listing.stdout)
            .lines()
            .filter_map(|line| line.strip_prefix('\t'))
            .filter(|test| {
                suite.includes(test) && patterns.iter().any(|pattern| matches(pattern, test))
            })
            .map(String::from)
            .collect();
        ensure!(!tests.is_empty(), "it lists no matching test");
        Ok(tests)
    }

    fn run_suite(
        &self,
        suite: &Suite,
        executable: &Path,
        launcher: &[OsString],
        logs: &Path,
    ) -> Result<Tally> {
        let tests = self.tests(suite, executable)?;
        fs::create_dir_all(logs)?;
        let (start, mut tally) = (Instant::now(), Tally::default());
        for (done, test) in tests.iter().enumerate() {
            progress(&format!("{} {}/{} {test}", suite.name, done + 1, tests.len()));
            let (log, results) = (logs.join(format!("{test}.log")), logs.join("results.json"));
            fs::write(&results, "")?;
            let mut command = limit::command(launcher, self.timeout);
            command.arg(executable).args(suite.arguments_for(test));
            // Some suites look for their headers and modules in the working folder.
            command.current_dir(executable.parent().unwrap_or(executable));
            command
                .env("CL_DEVICE_TYPE", &self.device)
                .env("CL_CONFORMANCE_RESULTS_FILENAME", &results);
            let verdict = match limit::run(&mut command, &log)? {
                Ending::Success => {
                    let passed =
                        fs::read_to_string(&results)?.contains(&format!("\"{test}\": \"pass\""));
                    *(if passed { &mut tally.passed } else { &mut tally.skipped }) += 1;
                    continue;
                }
                Ending::Failure => "failed",
                Ending::Crash => "crashed",
                Ending::Hang => "hung",
            };
            let failure = format!("{}:{test} {verdict}, see {}", suite.name, log.display());
            progress(&format!("{failure}\n"));
            tally.failures.push(failure);
        }
        tally.seconds = start.elapsed().as_secs();
        Ok(tally)
    }
}

/// On a terminal, a line without its end is replaced by the next one.
fn progress(line: &str) {
    if std::io::stderr().is_terminal() {
        eprint!("\r\x1b[K{line}");
    } else {
        eprintln!("{}", line.trim_end());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_choose_suites_and_tests() {
        let filters = ["api".into(), "images/*:2D".into(), "basic:vload*".into()];
        assert_eq!(patterns(&filters, "api"), ["*"]);
        assert_eq!(patterns(&filters, "images/clFillImage"), ["2D"]);
        assert_eq!(patterns(&filters, "basic"), ["vload*"]);
        assert!(patterns(&filters, "atomics").is_empty());
        assert_eq!(patterns(&[], "atomics"), ["*"]);
    }
}
