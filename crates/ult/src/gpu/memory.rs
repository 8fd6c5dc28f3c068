//! The mock's memory objects.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use memmap2::{MmapOptions, MmapRaw};
use nix::sys::memfd::{MFdFlags, memfd_create};

pub struct Memory {
    /// Where the mock GPU sees it.
    pub start: usize,
    pub bytes: u64,
    pub is_video: bool,
    /// Whether it takes up BAR1.
    pub is_mapped: AtomicBool,
    /// `None` for pinned pages of the process.
    backing: Option<(File, MmapRaw)>,
}

impl Memory {
    /// Takes no room until it is touched.
    pub fn new(bytes: u64, is_video: bool) -> Arc<Self> {
        let file = File::from(memfd_create("mock GPU", MFdFlags::MFD_CLOEXEC).expect("a memfd"));
        file.set_len(bytes).expect("a sparse file");
        let view = MmapRaw::map_raw(&file).expect("a mapping");
        let (start, backing) = (view.as_ptr() as usize, Some((file, view)));
        Arc::new(Self { start, bytes, is_video, is_mapped: false.into(), backing })
    }

    pub fn pinned(address: u64, bytes: u64) -> Arc<Self> {
        let start = address as usize;
        Arc::new(Self { start, bytes, is_video: false, is_mapped: false.into(), backing: None })
    }

    pub fn map(&self, bytes: usize) -> MmapRaw {
        assert!(bytes as u64 <= self.bytes);
        let (file, _) = self.backing.as_ref().expect("pinned memory is not mapped again");
        MmapOptions::new().len(bytes).map_raw(file).expect("a mapping")
    }

    pub fn pointer<T>(&self, offset: u64) -> *mut T {
        assert!(offset + size_of::<T>() as u64 <= self.bytes);
        (self.start + offset as usize) as *mut T
    }
}
