//! The host's clock.

use std::time::Duration;

use nix::errno::Errno;
use nix::time::ClockId;

/// The time base of the host timer and of profiling, in nanoseconds.
pub trait Clock: Send + Sync {
    /// A nonzero time that never falls.
    fn now(&self) -> Result<u64, Errno>;

    /// The smallest step of [`Clock::now`]; at least 1.
    fn resolution(&self) -> u64;
}

/// `CLOCK_MONOTONIC_RAW`, which time synchronisation does not slew.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinuxClock;

impl Clock for LinuxClock {
    fn now(&self) -> Result<u64, Errno> {
        Ok(Duration::from(ClockId::CLOCK_MONOTONIC_RAW.now()?).as_nanos() as u64)
    }

    fn resolution(&self) -> u64 {
        let step = ClockId::CLOCK_MONOTONIC_RAW.res();
        step.map_or(1, |step| (Duration::from(step).as_nanos() as u64).max(1))
    }
}
