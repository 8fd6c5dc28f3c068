//! [`Os`] on Linux.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::path::Path;
use std::time::Duration;

use memmap2::{Advice, MmapOptions, MmapRaw};
use nix::errno::Errno;
use nix::fcntl::{self, OFlag};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::stat::Mode;
use nix::unistd::{AccessFlags, eaccess};

use crate::{DrmNode, Fd, Os, uninherited};

#[derive(Clone, Copy, Debug, Default)]
pub struct Linux;

impl Os for Linux {
    fn open(&self, path: &Path) -> Result<Fd, Errno> {
        let flags = OFlag::O_RDWR | OFlag::O_CLOEXEC;
        uninherited::open(|| Ok(fcntl::open(path, flags, Mode::empty())?.into_raw_fd()))
    }

    fn may_open(&self, path: &Path) -> bool {
        // This asks the device cgroup too.
        eaccess(path, AccessFlags::R_OK | AccessFlags::W_OK).is_ok()
    }

    unsafe fn close(&self, fd: Fd) {
        uninherited::close(fd);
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

    fn map(&self, fd: Fd, bytes: usize) -> Result<MmapRaw, Errno> {
        let mapping = MmapOptions::new().len(bytes).map_raw(fd).map_err(errno)?;
        mapping.advise(Advice::DontFork).ok();
        Ok(mapping)
    }

    unsafe fn wait(&self, fd: Fd, timeout: Duration) -> Result<bool, Errno> {
        // SAFETY: the caller keeps the descriptor open.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        let mut fds = [PollFd::new(fd, PollFlags::POLLIN | PollFlags::POLLPRI)];
        let broken = PollFlags::POLLERR | PollFlags::POLLHUP | PollFlags::POLLNVAL;
        match ppoll(&mut fds, Some(timeout.into()), None) {
            Err(Errno::EINTR) => Ok(false),
            Err(error) => Err(error),
            Ok(_) if fds[0].revents().is_some_and(|seen| seen.intersects(broken)) => {
                Err(Errno::EIO)
            }
            Ok(ready) => Ok(ready > 0),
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
    Ok(driver.map_err(errno)?.name().to_string_lossy().into_owned())
}

pub(crate) fn errno(error: io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}
