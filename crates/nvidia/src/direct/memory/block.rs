//! Whole allocations of the kernel module, and their addresses.
//!
//! Pinned and mirrored memory have the host's addresses. Everything else lies below 2^40, where launch
//! descriptors must be and where Linux puts no mappings unasked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use ferrule_kmd::MmapRaw;
use ferrule_kmd::nvidia::{AddressSpace, Binding, Error, HUGE_PAGE, Memory, Result};
use ferrule_runtime::sync::Mutex;

use crate::common::heap::{AllocationError, Pooled};
use crate::common::ranges::Ranges;

const VIDEO_ADDRESSES: Range<u64> = 0x10_0000_0000..0xf0_0000_0000;
/// For the buffers that the kernel module keeps for a context.
pub const CONTEXT_ADDRESSES: Range<u64> = 0xf1_0000_0000..0xf1_4000_0000;
/// Generic addresses from these on name shared and local memory.
pub const SHARED_WINDOW: u64 = 0xf4_0000_0000;
pub const LOCAL_WINDOW: u64 = 0xf6_0000_0000;

pub struct Blocks {
    pub space: Arc<AddressSpace>,
    free_addresses: Mutex<Ranges>,
    by_address: Mutex<BTreeMap<u64, Weak<Block>>>,
}

pub struct Block {
    bar1_mapping: OnceLock<Option<MmapRaw>>,
    pub binding: Binding,
    pub pages: Option<Arc<MmapRaw>>,
    lease: Lease,
}

/// A block's addresses, which are given back after it is unmapped.
struct Lease {
    range: Range<u64>,
    blocks: Arc<Blocks>,
    /// The host pages that lend their addresses to mirrored memory.
    _mirror: Option<Arc<MmapRaw>>,
}

impl Blocks {
    pub fn new(space: Arc<AddressSpace>) -> Arc<Self> {
        let mut free = Ranges::default();
        free.give(VIDEO_ADDRESSES, VIDEO_ADDRESSES);
        Arc::new(Self { space, free_addresses: Mutex::new(free), by_address: Mutex::default() })
    }

    /// `bytes` is a multiple of [`HUGE_PAGE`].
    pub fn video(self: &Arc<Self>, bytes: usize) -> Result<Arc<Block>> {
        let memory = Memory::video(self.space.gpu(), bytes)?;
        let range = self.free_addresses.lock().take(bytes as u64, HUGE_PAGE as u64);
        let range = range.ok_or(Error::OUT_OF_ADDRESSES)?;
        self.bind(memory, self.lease(range, None), None)
    }

    /// `bytes` is a multiple of [`HUGE_PAGE`].
    pub fn mirrored(self: &Arc<Self>, bytes: usize) -> Result<Arc<Block>> {
        let (memory, mirror) =
            (Memory::video(self.space.gpu(), bytes)?, Memory::host_pages(bytes + HUGE_PAGE)?);
        let start = (mirror.as_ptr() as u64).next_multiple_of(HUGE_PAGE as u64);
        self.bind(memory, self.lease(start..start + bytes as u64, Some(mirror)), None)
    }

    pub fn pinned(self: &Arc<Self>, pages: Arc<MmapRaw>) -> Result<Arc<Block>> {
        let memory = Memory::pin(self.space.gpu(), &pages)?;
        let start = pages.as_ptr() as u64;
        self.bind(memory, self.lease(start..start + pages.len() as u64, None), Some(pages))
    }

    fn lease(self: &Arc<Self>, range: Range<u64>, mirror: Option<Arc<MmapRaw>>) -> Lease {
        Lease { range, blocks: self.clone(), _mirror: mirror }
    }

    fn bind(
        &self,
        memory: Memory,
        lease: Lease,
        pages: Option<Arc<MmapRaw>>,
    ) -> Result<Arc<Block>> {
        let binding = self.space.bind(memory, lease.range.start)?;
        let block = Arc::new(Block { bar1_mapping: OnceLock::new(), binding, pages, lease });
        self.by_address.lock().insert(block.range().start, Arc::downgrade(&block));
        Ok(block)
    }

    pub fn find(&self, address: u64) -> Option<Arc<Block>> {
        let block = self.by_address.lock().range(..=address).next_back()?.1.upgrade()?;
        block.range().contains(&address).then_some(block)
    }
}

impl AllocationError for Error {
    fn is_out_of_memory(&self) -> bool {
        Error::is_out_of_memory(self)
    }
}

impl Pooled for Block {
    fn range(&self) -> Range<u64> {
        self.lease.range.clone()
    }
}

impl Block {
    /// Where the host sees `address`. Video memory is mapped on first use, if BAR1 has room.
    pub fn host_pointer(&self, address: u64) -> Option<*mut u8> {
        let map = || {
            let mapping = self.binding.memory().map_video();
            mapping.inspect_err(|error| tracing::debug!("no host mapping: {error}")).ok()
        };
        let view = self.pages.as_deref().or_else(|| self.bar1_mapping.get_or_init(map).as_ref())?;
        Some(view.as_mut_ptr().wrapping_add((address - self.range().start) as usize))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut by_address = self.blocks.by_address.lock();
        // The host's addresses may have gone to a new block already.
        if by_address.get(&self.range.start).is_some_and(|block| block.strong_count() == 0) {
            by_address.remove(&self.range.start);
        }
        if VIDEO_ADDRESSES.contains(&self.range.start) {
            self.blocks.free_addresses.lock().give(self.range.clone(), VIDEO_ADDRESSES);
        }
    }
}
