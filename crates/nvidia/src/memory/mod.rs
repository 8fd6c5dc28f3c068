//! Video memory and pinned host memory.

mod block;
mod heap;
mod ranges;

use std::sync::Arc;

use ferrule_kmd::nvidia::{self, AddressSpace, Description};
use ferrule_runtime::device::{Extent, Placement, Rows, Space};
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Error, Result, error};

pub use self::block::{Block, Blocks, CONTEXT_ADDRESSES, LOCAL_WINDOW, SHARED_WINDOW};
pub use self::heap::Buffer;
use self::heap::Heap;

/// Mapping a larger block would cost more than small transfers gain by it.
const LARGEST_MAPPED: usize = 64 << 20;
const IDLE_HOST_BYTES: usize = 256 << 20;
const KEPT_BETWEEN_CONTEXTS: usize = 8 << 20;

pub struct Memory {
    pub blocks: Arc<Blocks>,
    video: Arc<Heap>,
    pinned: Arc<Heap>,
    mirrored: Arc<Heap>,
    /// A small BAR1 is left to the rings, and to other processes.
    maps_buffers: bool,
    importing: Mutex<()>,
}

fn allocation_error(bytes: usize, cause: &nvidia::Error) -> Error {
    if cause.is_out_of_memory() {
        error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the GPU has no room for {bytes} more bytes")
    } else {
        error!(CL_OUT_OF_RESOURCES, "cannot allocate {bytes} bytes for the GPU: {cause}")
    }
}

impl Memory {
    pub fn new(space: Arc<AddressSpace>, description: &Description) -> Self {
        Self {
            blocks: Blocks::new(space),
            video: Heap::new((description.video_bytes / 64) as usize),
            pinned: Heap::new(IDLE_HOST_BYTES),
            mirrored: Heap::new(IDLE_HOST_BYTES),
            maps_buffers: description.bar1_bytes >= description.video_bytes,
            importing: Mutex::default(),
        }
    }

    pub fn allocate(&self, bytes: usize, placement: Placement) -> Result<Buffer> {
        let attempt = || match placement {
            Placement::Device => self.video.allocate(bytes, |bytes| self.blocks.video(bytes)),
            Placement::Shared => self
                .pinned
                .allocate(bytes, |bytes| self.blocks.pinned(nvidia::Memory::host_pages(bytes)?)),
        };
        self.with_room(attempt).map_err(|cause| allocation_error(bytes, &cause))
    }

    /// Video memory at the addresses of separate, plain host pages.
    pub fn allocate_mirrored(&self, bytes: usize) -> Result<Buffer> {
        let attempt = || self.mirrored.allocate(bytes, |bytes| self.blocks.mirrored(bytes));
        self.with_room(attempt).map_err(|cause| allocation_error(bytes, &cause))
    }

    /// Tries again, with the pools emptied, if memory runs out.
    pub fn with_room<T>(&self, attempt: impl Fn() -> nvidia::Result<T>) -> nvidia::Result<T> {
        attempt().or_else(|error| {
            if !error.is_out_of_memory() {
                return Err(error);
            }
            self.trim_to(0);
            attempt()
        })
    }

    /// Pins the block of another GPU's shared buffer for this one too.
    pub fn import(&self, shared: &Buffer) -> Result<Arc<Block>> {
        let pages = shared.block().pages.clone().expect("only shared memory is imported");
        let _one_at_a_time = self.importing.lock();
        let block =
            self.blocks.find(shared.address()).map_or_else(|| self.blocks.pinned(pages), Ok);
        block.map_err(|cause| allocation_error(shared.block().bytes(), &cause))
    }

    pub fn trim(&self) {
        self.trim_to(KEPT_BETWEEN_CONTEXTS);
    }

    fn trim_to(&self, keep: usize) {
        [&self.video, &self.pinned, &self.mirrored].into_iter().for_each(|heap| heap.trim(keep));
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
