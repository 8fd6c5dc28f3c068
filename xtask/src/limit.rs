//! Runs a program that may crash or hang.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Ending {
    Success,
    Failure,
    Crash,
    Hang,
}

/// A command that `launcher` starts, and that is killed after `seconds`. Add the program to it.
pub fn command(launcher: &[OsString], seconds: u32) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--kill-after=5"]).arg(seconds.to_string()).args(launcher);
    command
}

/// Runs a [`command`], with all that it prints going to `log`.
pub fn run(command: &mut Command, log: &Path) -> Result<Ending> {
    let file = File::create(log).with_context(|| format!("cannot write {}", log.display()))?;
    command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
    let status = command.status().context("cannot run timeout")?;
    // `timeout` reports its own kill as 124, or 137 where it had to insist, and repeats any other
    // signal that ended the program.
    Ok(match status.code() {
        Some(0) => Ending::Success,
        Some(124 | 137) => Ending::Hang,
        _ if status.signal().is_some() => Ending::Crash,
        _ => Ending::Failure,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_end_is_told_apart() {
        let log = Path::new("/dev/null");
        for (script, seconds, expected) in [
            ("true", 60, Ending::Success),
            ("exit 255", 60, Ending::Failure),
            ("ulimit -c 0; kill -SEGV $$", 60, Ending::Crash),
            ("exec sleep 60", 1, Ending::Hang),
        ] {
            let ending = run(command(&[], seconds).args(["sh", "-c", script]), log).unwrap();
            assert_eq!(ending, expected, "{script}");
        }
    }
}
