//! Copies between host memory and the GPU, complete when the call returns.
//!
//! Small ones go through BAR1. Others pass through pinned staging memory in chunks: each thread
//! fills or empties one of its two slots while a copy engine works on the other. Uploads and
//! downloads have an engine each, so they overlap each other and kernels.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferrule_cpu::streaming;
use ferrule_hw::copy::{SetObject, Transfer};
use ferrule_kmd::nvidia::Engine;
use ferrule_runtime::device::{CopyOp, Placement, Rows, Space};
use ferrule_runtime::sync::{Condvar, Mutex};
use ferrule_runtime::{Error, Result, background};
use zerocopy::{FromBytes, IntoBytes};

use crate::channel::Channel;
use crate::channel::copies::{self, Pieces, byte_count, packed, pieces};
use crate::connection::timeline::Fence;
use crate::connection::{Connection, spin};
use crate::memory::Buffer;

/// One for each direction, made on first use.
pub const CHANNELS: usize = 2;

/// Up to these sizes the host's own stores and loads beat a copy engine.
const DIRECT_WRITE_BYTES: usize = 64 << 10;
const DIRECT_READ_BYTES: usize = 1 << 10;

const SMALLEST_CHUNK: usize = 64 << 10;
const SLOT_BYTES: usize = 1 << 20;
const BYTES_PER_THREAD: usize = 2 << 20;
/// So many threads fill the link.
const MOST_THREADS: usize = 8;
/// A larger download would only push other data out of the caches.
const CACHED_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Eq, PartialEq)]
enum Direction {
    Upload,
    Download,
}

pub struct Transfers {
    channels: [Mutex<Option<Channel>>; CHANNELS],
    idle_stages: Mutex<Vec<Buffer>>,
    pub connection: Arc<Connection>,
}

type RowCopy = unsafe fn(*const u8, *mut u8, usize);

/// # Safety
/// Both sides are host addresses of rows that may be read and written.
unsafe fn copy_rows(op: CopyOp, copy: RowCopy) {
    let [width, height, depth] = op.extent;
    for (row, slice) in (0..depth).flat_map(|slice| (0..height).map(move |row| (row, slice))) {
        let (from, to) = (op.from.row_address(row, slice), op.to.row_address(row, slice));
        // SAFETY: the caller vouches for each row.
        unsafe { copy(from as *const u8, to as *mut u8, width) };
    }
    streaming::fence();
}

impl Transfers {
    pub fn new(connection: &Arc<Connection>) -> Self {
        let (channels, idle_stages) = Default::default();
        Self { channels, idle_stages, connection: connection.clone() }
    }

    /// Writes the start of a buffer that the GPU is not using.
    pub fn upload(self: &Arc<Self>, bytes: &[u8], to: &Buffer) -> Result<()> {
        self.upload_at(bytes, to, 0)
    }

    fn upload_at(self: &Arc<Self>, bytes: &[u8], to: &Buffer, offset: usize) -> Result<()> {
        assert!(offset + bytes.len() <= to.bytes());
        if bytes.is_empty() {
            return Ok(());
        }
        let from = Rows::linear(Space::Host, bytes.as_ptr() as u64);
        let to = Rows::linear(Space::Device, to.address() + offset as u64);
        // SAFETY: both sides are borrowed for the call.
        unsafe { self.copy(CopyOp { from, to, extent: [bytes.len(), 1, 1] }) }
    }

    /// Like [`Self::upload`] of zeros, without opening a copy engine's channel for it.
    pub fn clear(self: &Arc<Self>, to: &Buffer, bytes: usize) -> Result<()> {
        let (zeros, mut offsets) =
            (vec![0; DIRECT_WRITE_BYTES], (0..bytes).step_by(DIRECT_WRITE_BYTES));
        offsets.try_for_each(|at| self.upload_at(&zeros[..zeros.len().min(bytes - at)], to, at))
    }

    /// Reads from a buffer that the GPU is not using.
    pub fn download<T: FromBytes + IntoBytes>(
        self: &Arc<Self>,
        from: &Buffer,
        offset: usize,
    ) -> Result<T> {
        assert!(offset + size_of::<T>() <= from.bytes());
        let mut value = T::new_zeroed();
        let from = Rows::linear(Space::Device, from.address() + offset as u64);
        let to = Rows::linear(Space::Host, value.as_mut_bytes().as_mut_ptr() as u64);
        // SAFETY: both sides are borrowed for the call.
        unsafe { self.copy(CopyOp { from, to, extent: [size_of::<T>(), 1, 1] }) }?;
        Ok(value)
    }

    /// # Safety
    /// One side is in the host's space. Both stay valid, and nothing else writes them meanwhile.
    pub unsafe fn copy(self: &Arc<Self>, op: CopyOp) -> Result<()> {
        let (bytes, rows) = (byte_count(op.extent), op.extent[1] * op.extent[2]);
        let memory = &self.connection.memory;
        let on_host =
            |rows: Rows| Some(Rows { address: memory.host_pointer(rows.address)? as u64, ..rows });
        let direct: Option<(CopyOp, RowCopy)> = match (op.from.space, op.to.space) {
            (Space::Host, Space::Host) => Some((op, std::ptr::copy_nonoverlapping)),
            (Space::Host, _) if bytes <= DIRECT_WRITE_BYTES => {
                on_host(op.to).map(|to| (CopyOp { to, ..op }, streaming::write as RowCopy))
            }
            (_, Space::Host) if bytes <= DIRECT_READ_BYTES && rows <= 2 => {
                on_host(op.from).map(|from| (CopyOp { from, ..op }, streaming::read as RowCopy))
            }
            _ => None,
        };
        if let Some((op, copy)) = direct {
            // SAFETY: the caller vouches for both sides, which the host now reaches.
            unsafe { copy_rows(op, copy) };
            return Ok(());
        }
        let direction =
            if op.from.space == Space::Host { Direction::Upload } else { Direction::Download };
        if memory.reaches(op.from, op.extent) && memory.reaches(op.to, op.extent) {
            return self.finish_copy(direction, self.start_copy(direction, op)?);
        }
        // SAFETY: the caller vouches for the host's side.
        unsafe { Staged::run(self, direction, op) }
    }

    fn start_copy(&self, direction: Direction, op: CopyOp) -> Result<Fence> {
        let connection = &self.connection;
        let mut slot = self.channels[direction as usize].lock();
        let channel = match &mut *slot {
            Some(channel) => channel,
            empty => {
                let engine =
                    [connection.engines.upload, connection.engines.download][direction as usize];
                let mut channel =
                    Channel::new(connection, &connection.channel_group(Engine::Copy(engine))?)?;
                channel.push(SetObject { class: connection.hardware.generation.copy_class });
                empty.insert(channel)
            }
        };
        copies::copy(channel, op, Transfer::Pipelined)?;
        let fence = channel.signal_own();
        channel.flush();
        Ok(fence)
    }

    fn finish_copy(&self, direction: Direction, fence: Fence) -> Result<()> {
        self.connection.wait(fence, || {
            if let Some(channel) = &mut *self.channels[direction as usize].lock() {
                channel.interrupt();
            }
        })
    }
}

/// One copy through staging memory, which several threads share.
struct Staged {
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
    /// As for [`Transfers::copy`].
    unsafe fn run(transfers: &Arc<Transfers>, direction: Direction, op: CopyOp) -> Result<()> {
        let bytes = byte_count(op.extent);
        let is_streamed = bytes > CACHED_BYTES;
        let staged = Arc::new(Self {
            direction,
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
            let (staged, transfers) = (staged.clone(), Arc::downgrade(transfers));
            background::run(Box::new(move || {
                if let Some(transfers) = transfers.upgrade() {
                    staged.help(&transfers);
                }
            }));
        }
        let result = staged.work(transfers);
        staged.state.lock().is_closed = true;
        spin(|| staged.state.lock().helpers == 0);
        let mut state = staged.state.lock();
        while state.helpers > 0 {
            state = staged.helper_left.wait(state);
        }
        result.and(state.failure.take().map_or(Ok(()), Err))
    }

    fn help(&self, transfers: &Transfers) {
        match &mut *self.state.lock() {
            Progress { is_closed: true, .. } => return,
            state => state.helpers += 1,
        }
        let result = self.work(transfers);
        let mut state = self.state.lock();
        state.failure = state.failure.take().or(result.err());
        state.helpers -= 1;
        self.helper_left.notify_one();
    }

    fn work(&self, transfers: &Transfers) -> Result<()> {
        let idle = transfers.idle_stages.lock().pop();
        let stage = idle.map_or_else(
            || transfers.connection.memory.allocate(2 * SLOT_BYTES, Placement::Shared),
            Ok,
        )?;
        let result = self.work_through(transfers, &stage);
        transfers.idle_stages.lock().push(stage);
        result
    }

    fn work_through(&self, transfers: &Transfers, stage: &Buffer) -> Result<()> {
        // The copy that the engine has, and what is left for the host to do after it.
        let mut in_flight: [Option<(Fence, Option<CopyOp>)>; 2] = [None; 2];
        for slot in [0, 1].into_iter().cycle() {
            if let Some((fence, rest)) = in_flight[slot].take() {
                transfers.finish_copy(self.direction, fence)?;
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
            let staged =
                packed(Space::Device, stage.address() + (slot * SLOT_BYTES) as u64, chunk.extent);
            let (first, second) =
                (CopyOp { to: staged, ..chunk }, CopyOp { from: staged, ..chunk });
            in_flight[slot] = Some(match self.direction {
                Direction::Upload => {
                    // SAFETY: as above.
                    unsafe { copy_rows(first, self.copy) };
                    (transfers.start_copy(self.direction, second)?, None)
                }
                Direction::Download => (transfers.start_copy(self.direction, first)?, Some(second)),
            });
        }
        Ok(())
    }
}
