//! A clock that tests control.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ferrule_kmd::{Clock, Errno};

/// Starts at one second and moves by one step at each reading.
#[derive(Debug)]
pub struct MockClock {
    now: AtomicU64,
    failing: AtomicBool,
}

impl MockClock {
    pub const STEP: u64 = 100;

    pub fn new() -> Arc<Self> {
        Arc::new(Self { now: AtomicU64::new(1_000_000_000), failing: AtomicBool::new(false) })
    }

    pub fn advance(&self, by: Duration) {
        self.now.fetch_add(by.as_nanos() as u64, Relaxed);
    }

    /// Makes every reading fail, or work again.
    pub fn set_failing(&self, failing: bool) {
        self.failing.store(failing, Relaxed);
    }

    /// A reading that cannot fail, for the mock hardware.
    pub fn tick(&self) -> u64 {
        self.now.fetch_add(Self::STEP, Relaxed)
    }
}

impl Clock for MockClock {
    fn now(&self) -> Result<u64, Errno> {
        if self.failing.load(Relaxed) { Err(Errno::EINVAL) } else { Ok(self.tick()) }
    }

    fn resolution(&self) -> u64 {
        Self::STEP
    }
}
