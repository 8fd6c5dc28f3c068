//! Video memory and pinned host memory from libcuda.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE};
use ferrule_runtime::Result;
use ferrule_runtime::device::{Extent, Placement, Rows, Space};
use ferrule_runtime::sync::Mutex;

use super::call::Status;
use super::context::Context;
use crate::common::heap::{self, Pooled};
use crate::common::heaps::{Heaps, Kind};

pub type Buffer = heap::Buffer<Block>;

/// The start and the end of each pinned block. Every context of the process reaches them all.
static PINNED: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

pub struct Memory {
    pub heaps: Heaps<Block>,
    context: Arc<Context>,
}

pub struct Block {
    range: Range<u64>,
    placement: Placement,
    context: Arc<Context>,
}

/// Whether all of these rows lie in one pinned block.
pub fn is_pinned(rows: Rows, [width, height, depth]: Extent) -> bool {
    let end = rows.row_address(height - 1, depth - 1) + width as u64;
    PINNED.lock().range(..=rows.address).next_back().is_some_and(|block| end <= *block.1)
}

pub fn is_within_reach(rows: Rows, extent: Extent) -> bool {
    rows.space == Space::Device || is_pinned(rows, extent)
}

impl Memory {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { heaps: Heaps::new(context.card.chip.video_bytes), context: context.clone() }
    }

    pub fn allocate(&self, bytes: usize, placement: Placement) -> Result<Buffer> {
        let kind = if placement == Placement::Device { Kind::Video } else { Kind::Pinned };
        self.heaps.allocate(kind, bytes, |bytes| self.new_block(bytes, placement))
    }

    fn new_block(&self, bytes: usize, placement: Placement) -> Status<Arc<Block>> {
        let _current = self.context.enter()?;
        // With unified addresses, pinned memory has the same one on the host and on each GPU.
        let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the context is current.
        let start = unsafe {
            match placement {
                Placement::Device => cuda_value!(cuMemAlloc_v2(bytes))?,
                Placement::Shared => cuda_value!(cuMemHostAlloc(bytes, flags))? as u64,
            }
        };
        let range = start..start + bytes as u64;
        if placement == Placement::Shared {
            PINNED.lock().insert(range.start, range.end);
        }
        Ok(Arc::new(Block { range, placement, context: self.context.clone() }))
    }
}

impl Pooled for Block {
    fn range(&self) -> Range<u64> {
        self.range.clone()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let start = self.range.start;
        PINNED.lock().remove(&start);
        // SAFETY: the block's last buffer is gone.
        self.context.release(|| unsafe {
            match self.placement {
                Placement::Device => cuda!(cuMemFree_v2(start)),
                Placement::Shared => cuda!(cuMemFreeHost(start as *mut _)),
            }
        });
    }
}
