//! `cargo xtask apps`

mod darktable;
mod programs;
mod python;
mod suites;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::limit::{self, Ending};
use crate::system::{Need, Probe, need};
use crate::workspace::Workspace;

/// Install real applications from Debian and PyPI, run them on the CPU device, and check them
#[derive(clap::Args)]
pub struct Apps {
    /// [default: all]
    #[arg(value_parser = APPS.map(|app| app.name))]
    names: Vec<String>,
    /// Run each a second time, with the caches filled
    #[arg(long)]
    warm: bool,
    /// Run only every Nth test of a suite, in the order of their names
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZeroUsize,
    /// Test another driver's library instead
    #[arg(long, value_name = "LIBRARY")]
    driver: Option<PathBuf>,
    /// Count a process as hung after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    timeout: u32,
}

struct App {
    name: &'static str,
    needs: &'static [Need],
    /// Returns what it found, in a few words.
    run: fn(&Trial) -> Result<String>,
}

#[rustfmt::skip]
const APPS: [App; 10] = [
    App { name: "ffmpeg", run: programs::ffmpeg,
        needs: &[need("ffmpeg", "ffmpeg", Probe::Program("ffmpeg"))] },
    App { name: "opencv", run: python::opencv, needs: &[] },
    App { name: "hashcat", run: programs::hashcat,
        needs: &[need("hashcat", "hashcat", Probe::Program("hashcat"))] },
    App { name: "darktable", run: darktable::develop,
        needs: &[need("darktable", "darktable 4.2", Probe::Program("darktable-cli"))] },
    App { name: "pyopencl", run: suites::pyopencl, needs: &[] },
    App { name: "dpnp", run: python::dpnp, needs: &[] },
    App { name: "openmm", run: python::openmm, needs: &[] },
    App { name: "tinygrad", run: python::tinygrad, needs: &[] },
    App { name: "piglit", run: suites::piglit,
        needs: &[need("piglit", "piglit", Probe::Program("piglit"))] },
    App { name: "clblast", run: suites::clblast,
        needs: &[need("clblast-tests", "CLBlast's tests", Probe::Program("clblast_test_xaxpy"))] },
];

/// One application on one driver.
pub struct Trial<'a> {
    pub workspace: &'a Workspace,
    /// The application's home and working folder, which starts empty, and so do its caches.
    pub folder: PathBuf,
    launcher: Vec<OsString>,
    timeout: u32,
    every: NonZeroUsize,
    /// Spent in commands that use the driver.
    seconds: Cell<f64>,
}

impl Trial<'_> {
    /// `program` on the driver, which is the only one that it can see.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = limit::command(&self.launcher, self.timeout);
        command.arg(program.as_ref()).current_dir(&self.folder).env("HOME", &self.folder);
        // Some programs ignore HOME and ask the user database.
        let folders = ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];
        command.envs(folders.map(|name| (name, &self.folder))).env_remove("FERRULE_CACHE_DIR");
        command
    }

    /// The tests of a suite that are to run.
    pub fn sample<T: Ord>(&self, tests: impl IntoIterator<Item = T>) -> Vec<T> {
        let sorted: BTreeSet<T> = tests.into_iter().collect();
        sorted.into_iter().step_by(self.every.get()).collect()
    }

    /// Runs a [`Trial::command`], and returns how it ended and what it printed.
    pub fn attempt(&self, log: &str, command: &mut Command) -> Result<(Ending, String)> {
        let (start, log) = (Instant::now(), self.folder.join(format!("{log}.log")));
        let ending = limit::run(command, &log)?;
        self.seconds.set(self.seconds.get() + start.elapsed().as_secs_f64());
        Ok((ending, String::from_utf8_lossy(&fs::read(log)?).into_owned()))
    }

    /// Like [`Trial::attempt`], for a command that must succeed.
    pub fn run(&self, log: &str, command: &mut Command) -> Result<String> {
        let (ending, output) = self.attempt(log, command)?;
        ensure!(
            ending == Ending::Success,
            "{ending:?} in {log}.log: {}",
            output.lines().last().unwrap_or("")
        );
        Ok(output)
    }

    /// Like [`Trial::run`], for work that leaves the driver aside and so is not timed.
    pub fn run_reference(&self, log: &str, command: &mut Command) -> Result<String> {
        let before = self.seconds.get();
        self.run(log, command).inspect(|_| self.seconds.set(before))
    }
}

impl Apps {
    pub fn execute(self, workspace: &Workspace) -> Result<()> {
        let chosen = APPS
            .iter()
            .filter(|app| self.names.is_empty() || self.names.iter().any(|name| name == app.name));
        workspace.build()?;
        chosen.clone().try_for_each(|app| workspace.provide(app.needs))?;

        let mut table =
            String::from("| Application | Result | Cold s | Warm s |\n|---|---|--:|--:|\n");
        let mut failed = Vec::new();
        for app in chosen {
            let folder = workspace.target.join("apps").join(app.name);
            workspace.shell.remove_path(&folder)?;
            let trial = Trial {
                workspace,
                folder: workspace.shell.create_dir(folder)?,
                launcher: workspace.launcher(self.driver.as_deref())?,
                timeout: self.timeout,
                every: self.every,
                seconds: Cell::new(0.0),
            };
            eprintln!("{}: running in {}", app.name, trial.folder.display());
            let mut result = (app.run)(&trial);
            let (cold, mut warm) = (trial.seconds.take(), String::new());
            if self.warm {
                result = result.and((app.run)(&trial));
                warm = format!("{:.1}", trial.seconds.take());
            }
            let result = result.unwrap_or_else(|error| {
                failed.push(app.name);
                format!("FAILED: {error:#}")
            });
            eprintln!("{}: {result}", app.name);
            table += &format!("| {} | {result} | {cold:.1} | {warm} |\n", app.name);
        }
        print!("{table}");
        ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
        Ok(())
    }
}
