//! Semaphores: words in pinned memory that only rise.
//!
//! A word keeps its value when it passes to a new owner, and lives as long as the connection. So a wait
//! for an old value, on the host or still in a ring, succeeds at any later time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_runtime::Result;
use ferrule_runtime::device::Placement;
use ferrule_runtime::sync::Mutex;

use crate::direct::memory::{Buffer, Memory};

const CHUNK_BYTES: usize = 64 << 10;

/// As the GPU writes it.
#[repr(C, align(16))]
struct Semaphore {
    value: AtomicU64,
    timestamp: AtomicU64,
}

/// A value that a semaphore will reach. It is a plain copy, for speed, and so does not keep the
/// semaphore alive: see [`SemaphorePool::new`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Fence {
    address: u64,
    value: u64,
}

impl Fence {
    #[inline]
    fn semaphore(&self) -> &Semaphore {
        // SAFETY: only a timeline makes fences, from a semaphore of its pool, and the pool's maker has
        // promised that it outlives their use.
        unsafe { &*(self.address as *const Semaphore) }
    }

    pub fn address(self) -> u64 {
        self.address
    }

    pub fn value(self) -> u64 {
        self.value
    }

    /// The fence of the next point on the same timeline.
    pub fn next(self) -> Self {
        Self { value: self.value + 1, ..self }
    }

    #[inline]
    pub fn is_reached(self) -> bool {
        self.semaphore().value.load(Ordering::Acquire) >= self.value
    }

    /// Reaches the fence from the host. The GPU has nothing left to write to it.
    pub fn reach(self) {
        self.semaphore().value.store(self.value, Ordering::Release);
    }

    /// The GPU's time at which a timed release reached the fence.
    pub fn timestamp(self) -> u64 {
        self.semaphore().timestamp.load(Ordering::Relaxed)
    }
}

pub struct SemaphorePool(Mutex<Chunks>);

#[derive(Default)]
struct Chunks {
    free: Vec<u64>,
    all: Vec<Buffer>,
}

impl SemaphorePool {
    /// # Safety
    /// No [`Fence`] of a timeline from this pool is used after the pool is dropped.
    pub unsafe fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }
}

/// The points 1, 2, 3 and so on, on a semaphore.
pub struct Timeline {
    address: u64,
    base: u64,
    /// The last point that the GPU was told to reach.
    promised: AtomicU64,
    pool: Arc<SemaphorePool>,
}

impl Timeline {
    pub fn new(pool: &Arc<SemaphorePool>, memory: &Memory) -> Result<Self> {
        let mut chunks = pool.0.lock();
        if chunks.free.is_empty() {
            let chunk = memory.allocate(CHUNK_BYTES, Placement::Shared)?;
            // SAFETY: the chunk is host memory that nothing else uses yet.
            unsafe { (chunk.address() as *mut u8).write_bytes(0, CHUNK_BYTES) };
            let addresses = chunk.address()..chunk.address() + CHUNK_BYTES as u64;
            chunks.free.extend(addresses.step_by(size_of::<Semaphore>()));
            chunks.all.push(chunk);
        }
        let address = chunks.free.pop().expect("filled above");
        let mut timeline = Self { address, base: 0, promised: 0.into(), pool: pool.clone() };
        timeline.base = timeline.reached();
        Ok(timeline)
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
        self.at(0).semaphore().value.load(Ordering::Acquire) - self.base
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
