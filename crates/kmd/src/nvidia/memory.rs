//! Memory that a GPU can reach. It is plain: the module never migrates it.

use std::sync::Arc;

use memmap2::{Advice, MmapRaw};

use super::abi::values::*;
use super::abi::{calls, classes, escapes};
use super::client::Object;
use super::error::check;
use super::{Error, Gpu, Result};
use crate::linux::errno;

pub const PAGE: usize = 4 << 10;
pub const HUGE_PAGE: usize = 2 << 20;

pub struct Memory {
    pub(super) object: Object,
    gpu: Arc<Gpu>,
    bytes: usize,
    _pinned: Option<Arc<MmapRaw>>,
}

/// Parameters for `bytes` in pages of `page` bytes, with the attributes left to set.
pub(super) fn allocation(gpu: &Gpu, bytes: usize, page: usize) -> classes::Memory {
    assert!(bytes > 0 && bytes.is_multiple_of(page));
    classes::Memory {
        owner: gpu.client().handle,
        flags: NVOS32_ALLOC_FLAGS_IGNORE_BANK_PLACEMENT
            | NVOS32_ALLOC_FLAGS_ALIGNMENT_FORCE
            | NVOS32_ALLOC_FLAGS_MEMORY_HANDLE_PROVIDED
            | NVOS32_ALLOC_FLAGS_MAP_NOT_REQUIRED,
        size: bytes as u64,
        alignment: page as u64,
        ..Default::default()
    }
}

impl Memory {
    /// Whole huge pages of video memory, which the module has cleared.
    pub fn video(gpu: &Arc<Gpu>, bytes: usize) -> Result<Self> {
        let mut parameters = allocation(gpu, bytes, HUGE_PAGE);
        parameters.flags |= NVOS32_ALLOC_FLAGS_PERSISTENT_VIDMEM;
        parameters.attributes = ATTR_HUGE_PAGES | ATTR_SCATTERED;
        parameters.attributes2 = ATTR2_NO_ZBC | ATTR2_GPU_CACHED | ATTR2_2MB_PAGES;
        let object = gpu.device.allocate(calls::NV01_MEMORY_LOCAL_USER, parameters)?;
        Ok(Self { object, gpu: gpu.clone(), bytes, _pinned: None })
    }

    /// Zeroed host pages that are fit for [`Memory::pin`].
    pub fn host_pages(bytes: usize) -> Result<Arc<MmapRaw>> {
        let pages = memmap2::MmapMut::map_anon(bytes);
        let pages = pages.map_err(|error| Error::Os("mmap", errno(error)))?;
        pages.advise(Advice::HugePage).ok();
        // A fork would copy pinned pages at once.
        pages.advise(Advice::DontFork).ok();
        Ok(Arc::new(pages.into()))
    }

    /// Locks host pages in place. The GPU does not cache them, so both sides agree on their content.
    pub fn pin(gpu: &Arc<Gpu>, pages: &Arc<MmapRaw>) -> Result<Self> {
        let client = gpu.client();
        let class = calls::NV01_MEMORY_SYSTEM_OS_DESCRIPTOR;
        let pin = escapes::Pin {
            client: client.handle,
            parent: gpu.device.handle,
            handle: client.new_handle(),
            class: class.number(),
            flags: PIN_SCATTERED | PIN_CACHED | PIN_NO_MAP,
            address: pages.as_ptr() as u64,
            limit: pages.len() as u64 - 1,
            ..Default::default()
        };
        let request = escapes::PinWithFd { pin, fd: -1, ..Default::default() };
        // SAFETY: the pages stay mapped as long as the object.
        let reply =
            unsafe { gpu.node.escape_with_pointers(calls::NV_ESC_RM_ALLOC_MEMORY, request) }?;
        check(class.name(), reply.pin.status)?;
        let object = Object { client: client.clone(), parent: pin.parent, handle: pin.handle };
        Ok(Self { object, gpu: gpu.clone(), bytes: pages.len(), _pinned: Some(pages.clone()) })
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Maps video memory for the host through BAR1, write-combined. The mapping must not be
    /// accessed once the memory is dropped.
    pub fn map_video(&self) -> Result<MmapRaw> {
        self.object.map(self.gpu.mapping_node()?, self.bytes)
    }
}
