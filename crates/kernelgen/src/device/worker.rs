//! The parent's side: starts a worker, watches it, and replaces it when it has failed.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ferrule_client::{Driver, Kind, this_executable};
use nix::poll::{PollFd, PollFlags, poll};
use nix::time::ClockId;
use nix::unistd::Pid;
use serde::de::DeserializeOwned;

use super::Abilities;
use super::protocol::{self, Outcome, Request};
use crate::setup::Setup;
use crate::verdict::{Failure, Fault};

const POLL_MILLISECONDS: u16 = 25;

/// A worker that has been silent this often has hung without using the processor. Polls are counted
/// because time in which the whole run was stopped must not be.
const MOST_POLLS: u32 = 24_000;

/// The processor time after which Ferrule's compiler, a process of its own, gives up.
const COMPILER_SECONDS: &str = "20";

/// qemu never frees its records of pages, and some kernels reserve gibibytes of addresses.
const KERNELS_PER_PROCESS: u32 = 100;

/// What Ferrule logs when it falls back on quick code.
const UNOPTIMISED: &str = "runs unoptimised";

#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// `None` leaves the choice to the ICD loader.
    pub driver: Option<&'a Driver>,
    pub device: Kind,
    /// The GPU is that of the mock libcuda.
    pub is_mock: bool,
    pub level: Option<&'a str>,
    pub is_quick: bool,
    /// Has the CPU check each access and barrier, and add the faults to this file.
    pub check: Option<&'a Path>,
    pub checks_races: bool,
}

impl<'a> Target<'a> {
    pub fn name(&self) -> &'a str {
        self.level.unwrap_or(self.device.name())
    }

    pub fn is_real_gpu(&self) -> bool {
        self.device == Kind::Gpu && !self.is_mock
    }
}

pub struct Worker<'a> {
    target: Target<'a>,
    process: Option<Process>,
    pub abilities: Abilities,
}

impl<'a> Worker<'a> {
    pub fn new(target: Target<'a>) -> Result<Self> {
        let mut process = Process::start(target)?;
        match (process.ask(&Request::Describe, Duration::MAX), process.take_log()?) {
            (Ok(abilities), _) => Ok(Worker { target, process: Some(process), abilities }),
            (Err(failure), log) => bail!("a worker did not start: {}\n{log}", failure.detail),
        }
    }

    /// Fails only if no worker can be started. The worker may use `limit` of processor time, or on a GPU of real time.
    pub fn run(&mut self, source: String, setup: Setup, limit: Duration) -> Result<Outcome> {
        let mut process = self.process.take().map_or_else(|| Process::start(self.target), Ok)?;
        let request =
            Request::Run { source, options: self.abilities.build_options().into(), setup };
        let outcome = process.ask::<Outcome>(&request, limit).and_then(|outcome| outcome);
        let log = process.take_log()?;
        process.kernels += 1;
        if log.contains(UNOPTIMISED) && outcome.is_ok() {
            return Ok(Err(Failure::new(Fault::Unoptimised, log)));
        }
        match outcome {
            Ok(_) => self.process = Some(process).filter(|it| it.kernels < KERNELS_PER_PROCESS),
            Err(failure) => {
                return Ok(Err(Failure::new(failure.fault, failure.detail + "\n" + &log)));
            }
        }
        Ok(outcome)
    }
}

struct Process {
    child: Child,
    socket: UnixStream,
    /// Its standard output and error.
    log: File,
    kernels: u32,
    /// `None` where kernels use the processor. A host sleeps while it waits for a real GPU.
    started: Option<Instant>,
}

impl Process {
    fn start(target: Target) -> Result<Process> {
        let ((socket, other_end), log) = (UnixStream::pair()?, tempfile::tempfile()?);
        let mut command = this_executable();
        match target.is_mock {
            true => command.args(["--serve", "--mock"]).env("FERRULE_GPU", "cuda"),
            false => command.args(["--serve", "--device", target.device.name()]),
        };
        command.stdin(OwnedFd::from(other_end)).stdout(log.try_clone()?).stderr(log.try_clone()?);
        command.envs(target.level.map(|level| ("FERRULE_CPU_LEVEL", level))).envs([
            ("FERRULE_CPU_QUICK", if target.is_quick { "1" } else { "0" }),
            ("FERRULE_CACHE_SIZE", "0"),
            ("FERRULE_COMPILER_SECONDS", COMPILER_SECONDS),
            ("FERRULE_LOG", "warn"),
        ]);
        if let Some(file) = target.check {
            command.env("FERRULE_CHECK", file).env_remove("FERRULE_SUSPEND_EVERYWHERE");
            command.env("FERRULE_CHECK_RACES", if target.checks_races { "1" } else { "0" });
        }
        if let Some(driver) = target.driver {
            driver.select(&mut command);
        }
        Ok(Process {
            child: command.spawn().context("cannot start a worker")?,
            socket,
            log,
            kernels: 0,
            started: target.is_real_gpu().then(Instant::now),
        })
    }

    fn time_used(&self) -> Duration {
        if let Some(started) = self.started {
            return started.elapsed();
        }
        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(self.child.id() as i32));
        clock.and_then(ClockId::now).map_or(Duration::ZERO, Duration::from)
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        limit: Duration,
    ) -> Result<T, Failure> {
        let start = self.time_used();
        // If this fails, so does the reply.
        _ = protocol::send(&self.socket, request);
        for _ in 0..MOST_POLLS {
            let mut sockets = [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)];
            if poll(&mut sockets, POLL_MILLISECONDS) == Ok(1) {
                return protocol::receive(&self.socket)
                    .map_err(|_| Failure::new(Fault::Crash, self.end()));
            }
            if self.time_used().saturating_sub(start) > limit {
                return Err(Failure::new(Fault::Hang, format!("no result after {limit:?}")));
            }
        }
        Err(Failure::new(Fault::Hang, "no result, and the processor is idle".into()))
    }

    /// Says how the process ended.
    fn end(&mut self) -> String {
        _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }

    fn take_log(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        self.log.rewind()?;
        self.log.read_to_end(&mut bytes)?;
        self.log.set_len(0)?;
        self.log.rewind()?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
