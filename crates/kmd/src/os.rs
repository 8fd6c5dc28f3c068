//! The seam between the driver and the operating system.

use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;

/// An open device node.
pub type Fd = i32;

/// A DRM node and the kernel driver behind it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct DrmNode {
    pub path: PathBuf,
    pub driver: Result<String, Errno>,
}

/// What [`Os::map`] puts into a reserved range.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Backing {
    /// Nothing: the range is only reserved again.
    None,
    /// Zeroed private memory, in huge pages where possible.
    Anonymous,
    /// The memory that the kernel module attached to this descriptor.
    Device(Fd),
}

/// All that a GPU device asks of the operating system.
pub trait Os: Send + Sync {
    /// Opens a device node to read and write. The descriptor closes on `exec`.
    fn open(&self, path: &Path) -> Result<Fd, Errno>;

    /// # Safety
    /// `fd` came from [`Os::open`] and is not used again.
    unsafe fn close(&self, fd: Fd);

    /// Issues an ioctl, again if a signal interrupts it.
    ///
    /// # Safety
    /// `argument` has the layout that `request` expects, and every pointer in it is valid.
    unsafe fn ioctl(&self, fd: Fd, request: u32, argument: &mut [u8]) -> Result<(), Errno>;

    /// Reserves inaccessible addresses that a forked child does not inherit: at `address` exactly,
    /// or anywhere if that is `None`.
    fn reserve(&self, address: Option<usize>, bytes: usize) -> Result<usize, Errno>;

    /// Replaces what lies in part of a reservation.
    ///
    /// # Safety
    /// The range lies in a reservation of the caller's, and nothing refers to its contents.
    unsafe fn map(&self, address: usize, bytes: usize, backing: Backing) -> Result<(), Errno>;

    /// Gives reserved addresses back.
    ///
    /// # Safety
    /// As for [`Os::map`].
    unsafe fn release(&self, address: usize, bytes: usize);

    /// Sleeps until the kernel module signals `fd` (true) or the time is up (false).
    fn wait(&self, fd: Fd, timeout: Duration) -> Result<bool, Errno>;

    fn drm_nodes(&self) -> Vec<DrmNode>;
}
