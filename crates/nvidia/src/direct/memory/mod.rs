//! Video memory and pinned host memory.

mod block;

use std::sync::Arc;

use ferrule_kmd::nvidia::{self, AddressSpace, Description};
use ferrule_runtime::Result;
use ferrule_runtime::device::{Extent, Placement, Rows, Space};
use ferrule_runtime::sync::Mutex;

pub use self::block::{Block, Blocks, CONTEXT_ADDRESSES, LOCAL_WINDOW, SHARED_WINDOW};
use crate::common::heap::{self, Pooled};
use crate::common::heaps::{Heaps, Kind, allocation_error};

pub type Buffer = heap::Buffer<Block>;

/// Mapping a larger block would cost more than small transfers gain by it.
const LARGEST_MAPPED: usize = 64 << 20;

pub struct Memory {
    pub blocks: Arc<Blocks>,
    pub heaps: Heaps<Block>,
    /// A small BAR1 is left to the rings, and to other processes.
    maps_buffers: bool,
    importing: Mutex<()>,
}

impl Memory {
    pub fn new(space: Arc<AddressSpace>, description: &Description) -> Self {
        Self {
            blocks: Blocks::new(space),
            heaps: Heaps::new(description.video_bytes),
            maps_buffers: description.bar1_bytes >= description.video_bytes,
            importing: Mutex::default(),
        }
    }

    pub fn allocate(&self, bytes: usize, placement: Placement) -> Result<Buffer> {
        let Self { blocks, heaps, .. } = self;
        match placement {
            Placement::Device => heaps.allocate(Kind::Video, bytes, |bytes| blocks.video(bytes)),
            Placement::Shared => heaps.allocate(Kind::Pinned, bytes, |bytes| {
                blocks.pinned(nvidia::Memory::host_pages(bytes)?)
            }),
        }
    }

    pub fn allocate_mirrored(&self, bytes: usize) -> Result<Buffer> {
        self.heaps.allocate(Kind::Mirrored, bytes, |bytes| self.blocks.mirrored(bytes))
    }

    /// Pins the block of another GPU's shared buffer for this one too.
    pub fn import(&self, shared: &Buffer) -> Result<Arc<Block>> {
        let pages = shared.block().pages.clone().expect("only shared memory is imported");
        let _one_at_a_time = self.importing.lock();
        let block =
            self.blocks.find(shared.address()).map_or_else(|| self.blocks.pinned(pages), Ok);
        block.map_err(|cause| allocation_error(shared.block().bytes(), &cause))
    }

    /// Whether the GPU reaches all of these rows: they are its own, or pinned.
    pub fn reaches(&self, rows: Rows, [width, height, depth]: Extent) -> bool {
        let last = rows.row_address(height - 1, depth - 1) + width as u64 - 1;
        let is_pinned = |block: Arc<Block>| block.pages.is_some() && block.range().contains(&last);
        rows.space == Space::Device || self.blocks.find(rows.address).is_some_and(is_pinned)
    }

    /// Where the host reaches a device address, for as long as its buffer lives.
    pub fn host_pointer(&self, address: u64) -> Option<*mut u8> {
        let block = self.blocks.find(address)?;
        let is_worthwhile = self.maps_buffers && block.bytes() <= LARGEST_MAPPED;
        (block.pages.is_some() || is_worthwhile).then(|| block.host_pointer(address))?
    }
}
