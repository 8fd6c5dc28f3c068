//! Semaphores: words in pinned memory that only rise.
//!
//! A word keeps its value when it passes to a new owner, and lives as long as the session. So a wait
//! for an old value, on the host or still in a ring, succeeds at any later time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_runtime::Result;
use ferrule_runtime::device::Placement;
use ferrule_runtime::sync::Mutex;

use crate::memory::{Buffer, Memory};

/// A value and a timestamp.
const SLOT_BYTES: usize = 16;
const CHUNK_BYTES: usize = 64 << 10;

/// A value that a semaphore will reach.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Fence {
    pub address: u64,
    pub value: u64,
}

fn word(address: u64) -> &'static AtomicU64 {
    // SAFETY: the address is that of a slot, and all who hold one keep the session alive.
    unsafe { AtomicU64::from_ptr(address as *mut u64) }
}

impl Fence {
    #[inline]
    pub fn is_reached(self) -> bool {
        word(self.address).load(Ordering::Acquire) >= self.value
    }

    /// Reaches the fence from the host. The GPU has nothing left to write to it.
    pub fn reach(self) {
        word(self.address).store(self.value, Ordering::Release);
    }

    /// The GPU's time at which a timed release reached the fence.
    pub fn timestamp(self) -> u64 {
        word(self.address + 8).load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub struct Semaphores(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    free: Vec<u64>,
    chunks: Vec<Buffer>,
}

/// The points 1, 2, 3 and so on, on a semaphore.
pub struct Timeline {
    address: u64,
    base: u64,
    /// The last point that the GPU was told to reach.
    promised: AtomicU64,
    pool: Arc<Semaphores>,
}

impl Timeline {
    pub fn new(pool: &Arc<Semaphores>, memory: &Memory) -> Result<Self> {
        let mut slots = pool.0.lock();
        if slots.free.is_empty() {
            let chunk = memory.allocate(CHUNK_BYTES, Placement::Shared)?;
            // SAFETY: the chunk is host memory that nothing else uses yet.
            unsafe { (chunk.address as *mut u8).write_bytes(0, CHUNK_BYTES) };
            slots.free.extend((chunk.address..).step_by(SLOT_BYTES).take(CHUNK_BYTES / SLOT_BYTES));
            slots.chunks.push(chunk);
        }
        let address = slots.free.pop().expect("filled above");
        let base = word(address).load(Ordering::Acquire);
        Ok(Self { address, base, promised: AtomicU64::new(0), pool: pool.clone() })
    }

    pub fn at(&self, point: u64) -> Fence {
        Fence { address: self.address, value: self.base + point }
    }

    /// The fence of a point that the GPU will be told to reach.
    pub fn promise(&self, point: u64) -> Fence {
        self.promised.store(point, Ordering::Relaxed);
        self.at(point)
    }

    pub fn last_promised(&self) -> Fence {
        self.at(self.promised.load(Ordering::Relaxed))
    }

    pub fn promise_next(&self) -> Fence {
        self.promise(self.promised.load(Ordering::Relaxed) + 1)
    }

    #[inline]
    pub fn reached(&self) -> u64 {
        word(self.address).load(Ordering::Acquire) - self.base
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        // A late release would disturb the next owner.
        if self.reached() >= *self.promised.get_mut() {
            self.pool.0.lock().free.push(self.address);
        }
    }
}
