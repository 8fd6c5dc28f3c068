//! Copies between ordinary host memory and the GPU, through pinned memory.
//!
//! Each thread fills or empties one of its two slots while a copy engine works on the other. Uploads and
//! downloads have an engine each, so they overlap each other and kernels.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferrule_cpu::streaming;
use ferrule_runtime::device::{CopyOp, Space};
use ferrule_runtime::sync::{Condvar, Mutex};
use ferrule_runtime::{Error, Result, background};

use super::heap::{Buffer, Pooled};
use super::pieces::{Pieces, byte_count, packed, pieces};
use super::waiting::spin;

const SMALLEST_CHUNK: usize = 64 << 10;
const SLOT_BYTES: usize = 1 << 20;
const BYTES_PER_THREAD: usize = 2 << 20;
/// So many threads fill the link.
const MOST_THREADS: usize = 16;
/// A larger download would only push other data out of the caches.
const CACHED_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Direction {
    Upload,
    Download,
}

impl Direction {
    pub fn of(op: &CopyOp) -> Self {
        if op.from.space == Space::Host { Self::Upload } else { Self::Download }
    }
}

pub trait CopyEngines: Send + Sync + 'static {
    type Block: Pooled;
    type Fence;

    fn idle_stages(&self) -> &Mutex<Vec<Buffer<Self::Block>>>;

    fn allocate_pinned(&self, bytes: usize) -> Result<Buffer<Self::Block>>;

    /// After an error, no earlier copy is still running.
    ///
    /// # Safety
    /// The GPU reaches both sides, and they stay valid until the copy is finished.
    unsafe fn start_copy(&self, direction: Direction, op: CopyOp) -> Result<Self::Fence>;

    fn finish_copy(&self, direction: Direction, fence: Self::Fence) -> Result<()>;
}

pub type RowCopy = unsafe fn(*const u8, *mut u8, usize);

/// # Safety
/// Both sides are host addresses of rows that may be read and written.
pub unsafe fn copy_rows(op: CopyOp, copy: RowCopy) {
    let [width, height, depth] = op.extent;
    for (row, slice) in (0..depth).flat_map(|slice| (0..height).map(move |row| (row, slice))) {
        let (from, to) = (op.from.row_address(row, slice), op.to.row_address(row, slice));
        // SAFETY: the caller vouches for each row.
        unsafe { copy(from as *const u8, to as *mut u8, width) };
    }
    streaming::fence();
}

/// One copy through staging memory, which several threads share.
pub struct Staged {
    direction: Direction,
    chunks: Pieces,
    copy: RowCopy,
    next_chunk: AtomicUsize,
    state: Mutex<Progress>,
    helper_left: Condvar,
}

#[derive(Default)]
struct Progress {
    helpers: usize,
    /// No helper may join any more.
    is_closed: bool,
    failure: Option<Error>,
}

impl Staged {
    /// # Safety
    /// One side is in the host's space. Both stay valid, and nothing else writes them meanwhile.
    pub unsafe fn run(engines: &Arc<impl CopyEngines>, op: CopyOp) -> Result<()> {
        let bytes = byte_count(op.extent);
        let is_streamed = bytes > CACHED_BYTES;
        let staged = Arc::new(Self {
            direction: Direction::of(&op),
            chunks: pieces(op, (bytes / 4).next_power_of_two().clamp(SMALLEST_CHUNK, SLOT_BYTES)),
            copy: if is_streamed { streaming::write } else { std::ptr::copy_nonoverlapping },
            next_chunk: AtomicUsize::new(0),
            state: Mutex::default(),
            helper_left: Condvar::default(),
        });
        let mut threads = (bytes / BYTES_PER_THREAD).min(MOST_THREADS);
        if threads > 1 {
            threads = threads.min(std::thread::available_parallelism().map_or(1, usize::from));
        }
        for _ in 1..threads {
            let (staged, engines) = (staged.clone(), Arc::downgrade(engines));
            background::run(Box::new(move || {
                if let Some(engines) = engines.upgrade() {
                    staged.help(&*engines);
                }
            }));
        }
        let result = staged.work(&**engines);
        staged.state.lock().is_closed = true;
        spin(|| staged.state.lock().helpers == 0);
        let mut state = staged.state.lock();
        while state.helpers > 0 {
            state = staged.helper_left.wait(state);
        }
        result.and(state.failure.take().map_or(Ok(()), Err))
    }

    fn help(&self, engines: &impl CopyEngines) {
        match &mut *self.state.lock() {
            Progress { is_closed: true, .. } => return,
            state => state.helpers += 1,
        }
        let result = self.work(engines);
        let mut state = self.state.lock();
        state.failure = state.failure.take().or(result.err());
        state.helpers -= 1;
        self.helper_left.notify_one();
    }

    fn work(&self, engines: &impl CopyEngines) -> Result<()> {
        let idle = engines.idle_stages().lock().pop();
        let stage = idle.map_or_else(|| engines.allocate_pinned(2 * SLOT_BYTES), Ok)?;
        let result = self.work_through(engines, stage.address());
        engines.idle_stages().lock().push(stage);
        result
    }

    fn work_through<E: CopyEngines>(&self, engines: &E, stage: u64) -> Result<()> {
        // The copy that the engine has, and what is left for the host to do after it.
        let mut in_flight: [Option<(E::Fence, Option<CopyOp>)>; 2] = [None, None];
        for slot in [0, 1].into_iter().cycle() {
            if let Some((fence, rest)) = in_flight[slot].take() {
                engines.finish_copy(self.direction, fence)?;
                if let Some(rest) = rest {
                    // SAFETY: the slot is ours, and the caller of `run` vouches for the rest.
                    unsafe { copy_rows(rest, self.copy) };
                }
            }
            let Some(chunk) = self.chunks.get(self.next_chunk.fetch_add(1, Ordering::Relaxed))
            else {
                if in_flight[1 - slot].is_none() {
                    break;
                }
                continue;
            };
            let staged = packed(Space::Device, stage + (slot * SLOT_BYTES) as u64, chunk.extent);
            let (first, second) =
                (CopyOp { to: staged, ..chunk }, CopyOp { from: staged, ..chunk });
            // SAFETY: as above.
            in_flight[slot] = Some(unsafe {
                match self.direction {
                    Direction::Upload => {
                        copy_rows(first, self.copy);
                        (engines.start_copy(self.direction, second)?, None)
                    }
                    Direction::Download => {
                        (engines.start_copy(self.direction, first)?, Some(second))
                    }
                }
            });
        }
        Ok(())
    }
}
