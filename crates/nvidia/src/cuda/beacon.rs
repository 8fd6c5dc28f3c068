//! A word of pinned memory that a queue writes. To read it takes no time, and to ask libcuda a microsecond.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use ferrule_runtime::Result;
use ferrule_runtime::device::Placement;
use ferrule_runtime::sync::Mutex;

use super::context::Context;
use super::memory::{Buffer, Memory};
use super::queue::Queue;

/// A longer wait asks libcuda too, since only that tells of a fault.
const SHORT_WAIT: Duration = Duration::from_micros(200);

pub struct Beacon {
    word: Buffer,
    /// The last value that the queue was told to write.
    last: Mutex<u32>,
}

impl Beacon {
    pub fn new(memory: &Memory) -> Result<Self> {
        let word = memory.allocate(size_of::<u32>(), Placement::Shared)?;
        let beacon = Self { word, last: Mutex::new(0) };
        beacon.word().store(0, Ordering::Release);
        Ok(beacon)
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the buffer is aligned host memory, which the GPU writes only as one word.
        unsafe { AtomicU32::from_ptr(self.word.address() as *mut u32) }
    }

    /// Waits for all that `queue` has now. It must be the same queue each time.
    pub fn wait(&self, context: &Context, queue: &Queue) -> Result<()> {
        let mut last = self.last.lock();
        let (value, start) = (last.wrapping_add(1), Instant::now());
        *last = value;
        // SAFETY: the word is pinned, and this call lasts until it is written or the context is lost.
        let written = unsafe { queue.write(self.word.address(), value) };
        drop(last);
        // Not every system can write from a queue, and WSL holds work back until it is asked about some.
        let asks = written.is_err() || context.card.is_under_wsl;
        context.wait(|| {
            self.word().load(Ordering::Acquire).wrapping_sub(value).cast_signed() >= 0
                || (asks || start.elapsed() > SHORT_WAIT) && queue.is_idle()
        })
    }
}
