//! An operating system that each test owns.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ferrule_kmd::{Backing, DrmNode, Errno, Fd, Linux, Os};

use crate::MockClock;

pub struct MockOs {
    clock: Arc<MockClock>,
}

impl MockOs {
    /// A machine with no GPU.
    pub fn new() -> Arc<Self> {
        Arc::new(Self { clock: MockClock::new() })
    }

    pub fn clock(&self) -> &Arc<MockClock> {
        &self.clock
    }
}

impl Os for MockOs {
    fn open(&self, _: &Path) -> Result<Fd, Errno> {
        Err(Errno::ENOENT)
    }

    unsafe fn close(&self, _: Fd) {}

    unsafe fn ioctl(&self, _: Fd, _: u32, _: &mut [u8]) -> Result<(), Errno> {
        Err(Errno::EBADF)
    }

    fn reserve(&self, address: Option<usize>, bytes: usize) -> Result<usize, Errno> {
        Linux.reserve(address, bytes)
    }

    unsafe fn map(&self, address: usize, bytes: usize, backing: Backing) -> Result<(), Errno> {
        match backing {
            Backing::Device(_) => Err(Errno::EBADF),
            // SAFETY: the caller's promise is the same.
            _ => unsafe { Linux.map(address, bytes, backing) },
        }
    }

    unsafe fn release(&self, address: usize, bytes: usize) {
        // SAFETY: the caller's promise is the same.
        unsafe { Linux.release(address, bytes) }
    }

    fn wait(&self, _: Fd, _: Duration) -> Result<bool, Errno> {
        Err(Errno::EBADF)
    }

    fn drm_nodes(&self) -> Vec<DrmNode> {
        Vec::new()
    }
}
