//! Stand-ins for what surrounds the pool and the streams.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ferrule_runtime::Result;
use ferrule_runtime::device::Op;
pub use ferrule_runtime::process::Runner;
use loom::cell::UnsafeCell;

pub use crate::locks::{Condvar, Mutex, MutexGuard, atomic};
use crate::pool::{Divisible, Pool};

pub fn spawn(_: &CStr, body: impl FnOnce(Runner) + Send + 'static) {
    loom::thread::spawn(|| body(Runner::OwnThread));
}

pub fn catch_up() {}

pub fn leave_core(_: usize) {}

/// Time stands still.
pub struct Instant;

impl Instant {
    pub fn now() -> Self {
        Self
    }

    pub fn elapsed(&self) -> Duration {
        Duration::ZERO
    }
}

/// Goes round once.
pub struct Spin(bool);

impl Spin {
    pub fn new(_: Duration) -> Self {
        Self(true)
    }

    pub fn more(&mut self) -> bool {
        std::mem::take(&mut self.0)
    }
}

#[derive(Clone)]
pub struct Cpu {
    pool: Arc<Pool>,
    pub cache_size: u64,
}

impl Cpu {
    pub fn new(cores: u32) -> Self {
        Self { pool: Pool::new(cores, Default::default(), || None), cache_size: 0 }
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    pub fn info(&self) -> &Self {
        self
    }

    pub fn now(&self) -> Result<u64> {
        Ok(1)
    }
}

/// Plain memory, in which loom finds any race. Each unit of an op adds one to its cell.
pub struct Cells {
    cells: Vec<UnsafeCell<u32>>,
    has_run: Mutex<bool>,
    ran: Condvar,
}

// SAFETY: that the scheduler orders all accesses is what the tests check.
unsafe impl Sync for Cells {}

impl Cells {
    pub fn new(count: usize) -> Arc<Self> {
        let cells = (0..count).map(|_| UnsafeCell::new(0)).collect();
        Arc::new(Self { cells, has_run: Mutex::default(), ran: Condvar::default() })
    }

    /// Waits without driving the stream.
    pub fn await_run(&self) {
        let mut has_run = self.has_run.lock();
        while !*has_run {
            has_run = self.ran.wait(has_run);
        }
    }

    pub fn read(&self) -> Vec<u32> {
        // SAFETY: loom checks the access.
        self.cells.iter().map(|cell| cell.with(|value| unsafe { *value })).collect()
    }
}

pub struct PreparedOp(Arc<Cells>);

impl PreparedOp {
    pub unsafe fn new(op: &Op, _: u64) -> Result<Self> {
        let Op::Replay(cells) = op else { unreachable!("the tests submit nothing else") };
        Ok(Self(cells.clone().downcast().unwrap()))
    }

    pub fn complete(&self, run: impl Fn(&Self)) -> Result<()> {
        run(self);
        Ok(())
    }

    pub fn nanos(&self) -> Option<f32> {
        Some(0.0)
    }

    pub fn is_short(&self) -> bool {
        false
    }
}

impl Divisible for PreparedOp {
    fn units(&self) -> u64 {
        self.0.cells.len() as u64
    }

    fn run(&self, units: Range<u64>) {
        for unit in units {
            // SAFETY: loom checks the access.
            self.0.cells[unit as usize].with_mut(|value| unsafe { *value += 1 });
        }
        // With several units the lock would order their threads, and hide a race.
        if self.units() == 1 {
            *self.0.has_run.lock() = true;
            self.0.ran.notify_all();
        }
    }

    fn nanos_per_unit(&self) -> Option<f32> {
        None
    }

    fn record(&self, _: f32) {}
}
