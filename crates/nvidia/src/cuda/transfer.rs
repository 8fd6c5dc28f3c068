//! Copies between host memory and the GPU, complete when the call returns.

use std::sync::Arc;

use ferrule_runtime::Result;
use ferrule_runtime::device::{CopyOp, Placement, Rows, Space};
use ferrule_runtime::sync::Mutex;

use super::context::Context;
use super::memory::{Block, Buffer, Memory, is_pinned};
use super::queue::{Event, Queue};
use crate::common::staging::{CopyEngines, Direction, Staged, copy_rows};

pub struct Transfers {
    /// One for each direction.
    queues: [Queue; 2],
    idle_stages: Mutex<Vec<Buffer>>,
    pub memory: Memory,
}

impl Transfers {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let queues = [Queue::new(context)?, Queue::new(context)?];
        Ok(Self { queues, idle_stages: Mutex::default(), memory: Memory::new(context) })
    }

    /// # Safety
    /// One side is in the host's space. Both stay valid, and nothing else writes them meanwhile.
    pub unsafe fn copy(self: &Arc<Self>, op: CopyOp) -> Result<()> {
        let is_on_host = |rows: Rows| rows.space == Space::Host || is_pinned(rows, op.extent);
        if is_on_host(op.from) && is_on_host(op.to) {
            // SAFETY: the caller vouches for both sides, which the host reaches.
            unsafe { copy_rows(op, std::ptr::copy_nonoverlapping) };
            return Ok(());
        }
        // SAFETY: the caller's promise is the same.
        unsafe { Staged::run(self, op) }
    }
}

impl CopyEngines for Transfers {
    type Block = Block;
    type Fence = Event;

    fn idle_stages(&self) -> &Mutex<Vec<Buffer>> {
        &self.idle_stages
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Buffer> {
        self.memory.allocate(bytes, Placement::Shared)
    }

    unsafe fn start_copy(&self, direction: Direction, op: CopyOp) -> Result<Event> {
        let queue = &self.queues[direction as usize];
        queue.add(|current| {
            // SAFETY: the caller vouches for both sides.
            unsafe { queue.copy(current, op) }.and_then(|()| queue.record(current, false))
        })
    }

    fn finish_copy(&self, _: Direction, fence: Event) -> Result<()> {
        fence.wait()
    }
}
