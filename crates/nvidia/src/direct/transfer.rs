//! Copies between host memory and the GPU, complete when the call returns.
//!
//! Small ones go through BAR1, and others through [staging](crate::common::staging) memory.

use std::sync::Arc;

use ferrule_cpu::streaming;
use ferrule_hw::copy::{SetObject, Transfer};
use ferrule_kmd::nvidia::Engine;
use ferrule_runtime::Result;
use ferrule_runtime::device::{CopyOp, Placement, Rows, Space};
use ferrule_runtime::sync::Mutex;
use zerocopy::{FromBytes, IntoBytes};

use crate::common::pieces::byte_count;
use crate::common::staging::{CopyEngines, Direction, RowCopy, Staged, copy_rows};
use crate::direct::channel::{Channel, copies};
use crate::direct::connection::Connection;
use crate::direct::connection::timeline::Fence;
use crate::direct::memory::{Block, Buffer};

/// One for each direction, made on first use.
pub const CHANNELS: usize = 2;

/// Up to these sizes the host's own stores and loads beat a copy engine.
const DIRECT_WRITE_BYTES: usize = 64 << 10;
const DIRECT_READ_BYTES: usize = 1 << 10;

pub struct Transfers {
    channels: [Mutex<Option<Channel>>; CHANNELS],
    idle_stages: Mutex<Vec<Buffer>>,
    pub connection: Arc<Connection>,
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
        if memory.reaches(op.from, op.extent) && memory.reaches(op.to, op.extent) {
            let direction = Direction::of(&op);
            // SAFETY: the caller vouches for both sides.
            return self.finish_copy(direction, unsafe { self.start_copy(direction, op) }?);
        }
        // SAFETY: likewise.
        unsafe { Staged::run(self, op) }
    }
}

impl CopyEngines for Transfers {
    type Block = Block;
    type Fence = Fence;

    fn idle_stages(&self) -> &Mutex<Vec<Buffer>> {
        &self.idle_stages
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Buffer> {
        self.connection.memory.allocate(bytes, Placement::Shared)
    }

    unsafe fn start_copy(&self, direction: Direction, op: CopyOp) -> Result<Fence> {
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
