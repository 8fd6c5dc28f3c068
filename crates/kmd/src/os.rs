//! The seam between the driver and the operating system.

use std::path::{Path, PathBuf};
use std::time::Duration;

use memmap2::MmapRaw;
use nix::errno::Errno;

/// An open device node.
pub type Fd = i32;

/// A DRM node and the kernel driver behind it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct DrmNode {
    pub path: PathBuf,
    pub driver: Result<String, Errno>,
}

/// All that a GPU device asks of the operating system.
pub trait Os: Send + Sync {
    /// Opens a device node to read and write. No child process inherits the descriptor.
    fn open(&self, path: &Path) -> Result<Fd, Errno>;

    /// Whether [`Os::open`] would be allowed. Unlike that, it wakes no device.
    fn may_open(&self, path: &Path) -> bool;

    /// # Safety
    /// `fd` came from [`Os::open`] in this process, and is not used again.
    unsafe fn close(&self, fd: Fd);

    /// Issues an ioctl, again if a signal interrupts it.
    ///
    /// # Safety
    /// `argument` has the layout that `request` expects, and every pointer in it is valid.
    unsafe fn ioctl(&self, fd: Fd, request: u32, argument: &mut [u8]) -> Result<(), Errno>;

    /// Maps the memory that the kernel module attached to `fd`. A forked child does not inherit it.
    fn map(&self, fd: Fd, bytes: usize) -> Result<MmapRaw, Errno>;

    /// Sleeps until the kernel module signals `fd` (true) or the time is up (false).
    ///
    /// # Safety
    /// `fd` stays open until the call returns.
    unsafe fn wait(&self, fd: Fd, timeout: Duration) -> Result<bool, Errno>;

    fn drm_nodes(&self) -> Vec<DrmNode>;
}
