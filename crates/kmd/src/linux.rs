//! [`Os`] on Linux.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::path::Path;
use std::ptr::NonNull;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::mman::{self, MapFlags, MmapAdvise, ProtFlags};
use nix::sys::stat::Mode;

use crate::{Backing, DrmNode, Fd, Os};

#[derive(Clone, Copy, Debug, Default)]
pub struct Linux;

const UNBACKED: MapFlags = MapFlags::MAP_PRIVATE.union(MapFlags::MAP_NORESERVE);

impl Os for Linux {
    fn open(&self, path: &Path) -> Result<Fd, Errno> {
        Ok(fcntl::open(path, OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty())?.into_raw_fd())
    }

    unsafe fn close(&self, fd: Fd) {
        // The descriptor is gone even if `close` reports an error.
        let _ = nix::unistd::close(fd);
    }

    unsafe fn ioctl(&self, fd: Fd, request: u32, argument: &mut [u8]) -> Result<(), Errno> {
        loop {
            // SAFETY: the caller vouches for the argument.
            let status = unsafe { libc::ioctl(fd, request.into(), argument.as_mut_ptr()) };
            match Errno::result(status) {
                Err(Errno::EINTR) => {}
                result => return result.map(drop),
            }
        }
    }

    fn reserve(&self, address: Option<usize>, bytes: usize) -> Result<usize, Errno> {
        let length = NonZeroUsize::new(bytes).ok_or(Errno::EINVAL)?;
        let hint = address.and_then(NonZeroUsize::new);
        // SAFETY: without MAP_FIXED, no existing mapping changes.
        let start = unsafe { mman::mmap_anonymous(hint, length, ProtFlags::PROT_NONE, UNBACKED)? };
        let found = start.as_ptr() as usize;
        if address.is_some_and(|wanted| wanted != found) {
            // SAFETY: the mapping was made just above.
            unsafe { self.release(found, bytes) };
            return Err(Errno::EEXIST);
        }
        // SAFETY: the advice changes no contents.
        unsafe { mman::madvise(start, bytes, MmapAdvise::MADV_DONTFORK) }.ok();
        Ok(found)
    }

    unsafe fn map(&self, address: usize, bytes: usize, backing: Backing) -> Result<(), Errno> {
        let length = NonZeroUsize::new(bytes).ok_or(Errno::EINVAL)?;
        let address = NonZeroUsize::new(address);
        let writable = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let fixed = MapFlags::MAP_FIXED;
        // SAFETY: the caller owns the range, and keeps a device's descriptor open.
        unsafe {
            let start = match backing {
                Backing::None => {
                    mman::mmap_anonymous(address, length, ProtFlags::PROT_NONE, UNBACKED | fixed)?
                }
                Backing::Anonymous => {
                    let flags = MapFlags::MAP_PRIVATE | fixed;
                    let start = mman::mmap_anonymous(address, length, writable, flags)?;
                    mman::madvise(start, bytes, MmapAdvise::MADV_HUGEPAGE).ok();
                    start
                }
                Backing::Device(fd) => {
                    let flags = MapFlags::MAP_SHARED | fixed;
                    mman::mmap(address, length, writable, flags, BorrowedFd::borrow_raw(fd), 0)?
                }
            };
            // Copy-on-write after a fork would part this process from pages that the GPU uses.
            mman::madvise(start, bytes, MmapAdvise::MADV_DONTFORK).ok();
        }
        Ok(())
    }

    unsafe fn release(&self, address: usize, bytes: usize) {
        if let Some(start) = NonNull::new(address as *mut _) {
            // SAFETY: the caller owns the range.
            unsafe { mman::munmap(start, bytes) }.ok();
        }
    }

    fn wait(&self, fd: Fd, timeout: Duration) -> Result<bool, Errno> {
        // SAFETY: the caller keeps the descriptor open.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        let mut fds = [PollFd::new(fd, PollFlags::POLLIN | PollFlags::POLLPRI)];
        match ppoll(&mut fds, Some(timeout.into()), None) {
            Err(Errno::EINTR) => Ok(false),
            ready => Ok(ready? > 0),
        }
    }

    fn drm_nodes(&self) -> Vec<DrmNode> {
        let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
        let mut nodes: Vec<_> = entries
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"))
            .map(|entry| DrmNode { driver: drm_driver(&entry.path()), path: entry.path() })
            .collect();
        nodes.sort_by(|a, b| a.path.cmp(&b.path));
        nodes
    }
}

struct Card(File);

impl AsFd for Card {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl drm::Device for Card {}

fn drm_driver(path: &Path) -> Result<String, Errno> {
    let driver = File::open(path).and_then(|file| drm::Device::get_driver(&Card(file)));
    match driver {
        Ok(driver) => Ok(driver.name().to_string_lossy().into_owned()),
        Err(error) => Err(Errno::try_from(error).unwrap_or(Errno::EIO)),
    }
}
