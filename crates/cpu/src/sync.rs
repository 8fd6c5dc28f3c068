//! All that the pool and the streams know of threads and time. The model tests replace it.

use std::time::Duration;
pub use std::time::Instant;

pub use ferrule_runtime::process::spawn;
pub use ferrule_runtime::sync::{Condvar, Mutex, MutexGuard, atomic};
use nix::sched::{sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

/// The core that the thread runs on just now.
pub fn current_core() -> Option<usize> {
    sched_getcpu().ok()
}

/// Moves the thread to another of its allowed cores, if it has one, and leaves it free to return.
pub fn leave_core(core: usize) {
    let this_thread = Pid::from_raw(0);
    let Ok(allowed) = sched_getaffinity(this_thread) else { return };
    let mut others = allowed;
    if others.unset(core).and_then(|()| sched_setaffinity(this_thread, &others)).is_ok() {
        _ = sched_setaffinity(this_thread, &allowed);
    }
}

/// A busy wait with a limit.
pub struct Spin {
    limit: Duration,
    rounds: u32,
    began: Option<Instant>,
}

impl Spin {
    pub fn new(limit: Duration) -> Self {
        Self { limit, rounds: 0, began: None }
    }

    /// Pauses, and says whether time is left.
    pub fn more(&mut self) -> bool {
        std::hint::spin_loop();
        self.rounds += 1;
        if self.rounds.is_multiple_of(16)
            && self.began.get_or_insert_with(Instant::now).elapsed() > self.limit
        {
            self.limit = Duration::ZERO;
        }
        !self.limit.is_zero()
    }
}
