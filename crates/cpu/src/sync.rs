//! All that the pool and the streams know of threads and time. The model tests replace it.

use std::time::Duration;
pub use std::time::Instant;

use ferrule_runtime::process::Cores;
pub use ferrule_runtime::process::{Runner, catch_up, spawn};
pub use ferrule_runtime::sync::{Condvar, Mutex, MutexGuard, atomic};
use nix::sched::sched_getcpu;

/// The core that the thread runs on just now.
pub fn current_core() -> Option<usize> {
    sched_getcpu().ok()
}

/// Moves the thread to another of its allowed cores, if it has one, and leaves it free to return.
pub fn leave_core(core: usize) {
    if let Some(allowed) = Cores::of_thread(0).filter(|allowed| allowed.without(core).apply()) {
        allowed.apply();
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
