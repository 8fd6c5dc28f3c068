//! `ferrule run`

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use ferrule_client::Driver;
use nix::sys::signal::{SigHandler, SigmaskHow, Signal, kill, signal};
use nix::unistd::Pid;

use crate::check::{Check, Checked};
use crate::trace::Trace;
use crate::{installation, tell};

/// Run a program on this driver, whether it is registered or not
#[derive(clap::Args)]
pub struct Run {
    /// Record API calls, builds, transfers and kernels for Perfetto, and sum up each kernel's time
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Run kernels on the CPU, and report their faults and the program's mistakes with the API
    #[arg(long, value_name = "WHAT", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    check: Option<Checked>,
    /// Save each program's source or SPIR-V, its options, and the commands that show its launches' code
    #[arg(long, value_name = "FOLDER")]
    dump: Option<PathBuf>,
    /// Use another driver's library instead, to compare results
    #[arg(long, value_name = "LIBRARY", conflicts_with_all = ["trace", "check", "dump"])]
    driver: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let driver = match &self.driver {
            Some(library) => Driver::foreign(library)?,
            None => Driver::new(&installation::library()?)?,
        };
        let mut command = Command::new(&self.command[0]);
        driver.select(command.args(&self.command[1..]));
        if let Some(folder) = &self.dump {
            let made = std::fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
            command.env(
                "FERRULE_DUMP",
                made.with_context(|| format!("cannot write {}", folder.display()))?,
            );
        }
        if self.trace.is_none() && self.check.is_none() {
            return Err(command.exec()).with_context(|| self.cannot_run());
        }
        self.watch(command)
    }

    fn cannot_run(&self) -> String {
        format!("cannot run {}", self.command[0].display())
    }

    fn watch(&self, mut command: Command) -> Result<ExitCode> {
        let trace = self.trace.as_deref().map(Trace::open).transpose()?;
        command.envs(trace.iter().map(|trace| ("FERRULE_TRACE", trace.events())));
        let check = self.check.map(|what| Check::start(what, &mut command)).transpose()?;
        let status = outlive(command).with_context(|| self.cannot_run());
        let status = status.inspect_err(|_| trace.iter().for_each(Trace::abandon))?;
        let mut code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
        if let Some(trace) = trace {
            tell(format!("\n{}", trace.close()?));
        }
        if let Some(check) = check {
            code = if check.finish()? { code } else { code.max(1) };
        }
        Ok(ExitCode::from(code as u8))
    }
}

/// Waits for the program even when told to stop, so that there is a summary and no orphan.
fn outlive(mut command: Command) -> Result<ExitStatus> {
    let signals =
        Signal::SIGCHLD | Signal::SIGHUP | Signal::SIGINT | Signal::SIGQUIT | Signal::SIGTERM;
    let before = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    // SAFETY: no handler is installed, and setting a mask is safe between `fork` and `exec`.
    unsafe {
        // Were this signal ignored, the program's end would go unseen.
        signal(Signal::SIGCHLD, SigHandler::SigDfl)?;
        command.pre_exec(move || Ok(before.thread_set_mask()?));
    }
    let mut program = command.spawn()?;
    loop {
        if let Some(status) = program.try_wait()? {
            // What follows may block on a pipe, and must not be deaf to Ctrl-C then.
            let mut rest = before;
            signals.iter().filter(|&signal| is_pending(signal)).for_each(|signal| rest.add(signal));
            rest.thread_set_mask()?;
            return Ok(status);
        }
        // The terminal sends the others to the program too.
        if let signal @ (Signal::SIGHUP | Signal::SIGTERM) = signals.wait()? {
            kill(Pid::from_raw(program.id() as i32), signal)?;
        }
    }
}

fn is_pending(signal: Signal) -> bool {
    // SAFETY: all zeros are a valid set, which the call fills.
    unsafe {
        let mut pending = std::mem::zeroed();
        nix::libc::sigpending(&mut pending);
        nix::libc::sigismember(&pending, signal as i32) == 1
    }
}
