//! Measures a thread's processor time, since on a busy machine the wall clock would make any kernel look hot.
//!
//! Reading that time is a system call, which would double the time of a short launch. So the wall clock stands
//! in for it at first, where work is expected to be short.

use std::time::{Duration, Instant};

/// The most that is counted by the wall clock.
const SHORT_NANOS: u64 = 100_000;

pub enum Stopwatch {
    Wall(Instant),
    /// The thread's time at which the count was zero.
    Thread(u64),
}

fn thread_nanos() -> u64 {
    let time = nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now();
    time.map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

impl Stopwatch {
    pub fn start(expected_nanos: Option<f32>) -> Self {
        match expected_nanos.is_some_and(|nanos| 2.0 * nanos < SHORT_NANOS as f32) {
            true => Self::Wall(Instant::now()),
            false => Self::Thread(thread_nanos()),
        }
    }

    pub fn nanos(&mut self) -> u64 {
        match *self {
            Self::Wall(start) => {
                let nanos = start.elapsed().as_nanos() as u64;
                if nanos > SHORT_NANOS {
                    *self = Self::Thread(thread_nanos().wrapping_sub(SHORT_NANOS));
                }
                nanos.min(SHORT_NANOS)
            }
            Self::Thread(start) => thread_nanos().wrapping_sub(start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_a_thread_that_lost_its_core_then_only_a_short_time_is_counted() {
        let mut watch = Stopwatch::start(Some(1.0));
        std::thread::sleep(Duration::from_millis(2));
        assert_eq!(watch.nanos(), SHORT_NANOS);
        assert!(matches!(watch, Stopwatch::Thread(_)) && watch.nanos() >= SHORT_NANOS);
    }
}
