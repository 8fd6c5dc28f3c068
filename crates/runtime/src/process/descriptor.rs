//! Descriptors in a table that belongs to the application.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::stat::fstat;

/// A descriptor that is kept between calls. Meanwhile the application may close it and get the same
/// number for a file of its own, as daemons do. So each use, and closing too, checks the file first.
pub struct KeptFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl KeptFile {
    pub fn new(descriptor: impl Into<OwnedFd>) -> io::Result<Self> {
        let descriptor = past_standard_streams(descriptor.into())?;
        let identity = identify(&descriptor)?;
        Ok(Self { file: ManuallyDrop::new(descriptor.into()), identity })
    }

    pub fn get(&self) -> io::Result<&File> {
        match identify(&*self.file) {
            Ok(identity) if identity == self.identity => Ok(&self.file),
            _ => Err(io::Error::other("the application has closed the driver's descriptor")),
        }
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        if self.get().is_ok() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) }
        }
    }
}

fn identify(descriptor: impl AsFd) -> io::Result<(u64, u64)> {
    Ok(fstat(descriptor).map(|status| (status.st_dev, status.st_ino))?)
}

/// An application that has closed its standard streams may still print to their numbers.
pub(crate) fn past_standard_streams(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    if descriptor.as_raw_fd() > libc::STDERR_FILENO {
        return Ok(descriptor);
    }
    let moved = fcntl(&descriptor, FcntlArg::F_DUPFD_CLOEXEC(libc::STDERR_FILENO + 1))?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(moved) })
}

/// Refuses a size at which a write would raise SIGXFSZ.
pub(crate) fn check_file_size(bytes: u64) -> io::Result<()> {
    let (limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
    if bytes > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

/// A file without a path that holds `content`.
pub fn memory_file(name: &CStr, content: &[u8]) -> io::Result<File> {
    check_file_size(content.len() as u64)?;
    let mut file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC)?);
    file.write_all(content)?;
    Ok(file)
}
