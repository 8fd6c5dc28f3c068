//! All that the pool and the streams know of threads and time. The model tests replace it.

use std::time::Duration;
pub use std::time::Instant;

pub use ferrule_runtime::process::spawn;
pub use ferrule_runtime::sync::{Condvar, Mutex, MutexGuard, atomic};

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
