//! The memory of one allocation: between guard pages where that is possible, and between canaries.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::{NonNull, null, null_mut};

use anyhow::{Result, ensure};
use ferrule_client::sys::*;
use ferrule_client::{Buffer, Context, Kind, Queue, call, create, function};
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use nix::unistd::{SysconfVar, sysconf};

use crate::setup::{Allocation, Storage};

/// A multiple of every system's pages.
const GUARD: usize = 64 << 10;
/// The canaries on each side, where there are no guard pages.
const MARGIN: usize = 256;
const CANARY: u8 = 0xa5;

enum Backing {
    /// Host memory, inaccessible outside the window.
    Mapping(NonNull<std::ffi::c_void>, usize),
    Svm,
    /// Only the buffer.
    Device,
}

pub struct Memory<'a> {
    context: &'a Context,
    queue: &'a Queue,
    backing: Backing,
    pub buffer: Option<Buffer<u8>>,
    /// The data and its canaries. A buffer in a device's memory has no address.
    window: (*mut u8, usize),
    data: Range<usize>,
}

impl<'a> Memory<'a> {
    pub fn new(context: &'a Context, queue: &'a Queue, allocation: &Allocation) -> Result<Self> {
        let Allocation { storage, lead, align, is_flush_with_end, .. } = *allocation;
        let size = allocation.data.bytes.len();
        let mut memory = Memory {
            context,
            queue,
            backing: Backing::Device,
            buffer: None,
            window: (null_mut(), size + MARGIN),
            data: 0..size,
        };
        match storage {
            Storage::Svm => {
                // A checker would take the canaries for part of the data.
                let margin = if std::env::var_os("FERRULE_CHECK").is_some() { 0 } else { MARGIN };
                let length = size + 2 * margin;
                // SAFETY: the context is live.
                let start = unsafe {
                    function!(clSVMAlloc)?(context.raw(), CL_MEM_READ_WRITE, length, 128)
                };
                ensure!(!start.is_null(), "clSVMAlloc failed");
                (memory.backing, memory.window) = (Backing::Svm, (start.cast(), length));
                memory.data = margin..margin + size;
            }
            _ if context.device.kind == Kind::Gpu => {
                memory.buffer = Some(context.allocate(memory.window.1)?)
            }
            _ => {
                let length =
                    size.next_multiple_of(sysconf(SysconfVar::PAGE_SIZE)?.unwrap_or(1) as usize);
                memory.map(lead as usize + GUARD, length)?;
                let start = if is_flush_with_end { (length - size) / align * align } else { 0 };
                memory.data = start..start + size;
            }
        }
        Ok(memory)
    }

    fn map(&mut self, before: usize, length: usize) -> Result<()> {
        let total = NonZeroUsize::try_from(before + length + GUARD)?;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE;
        // SAFETY: the mapping is new, and the window lies within it.
        unsafe {
            let start = mmap_anonymous(None, total, ProtFlags::PROT_NONE, flags)?;
            self.backing = Backing::Mapping(start, total.get());
            self.window = (start.byte_add(before).as_ptr().cast(), length);
            Ok(mprotect(
                start.byte_add(before),
                length,
                ProtFlags::PROT_READ | ProtFlags::PROT_WRITE,
            )?)
        }
    }

    /// Of the data.
    pub fn address(&self) -> u64 {
        self.window.0 as u64 + self.data.start as u64
    }

    /// Writes the data and the canaries, and makes the buffer if one is wanted.
    pub fn fill(&mut self, storage: Storage, bytes: &[u8]) -> Result<()> {
        let mut image = vec![CANARY; self.window.1];
        image[self.data.clone()].copy_from_slice(bytes);
        match &self.buffer {
            Some(buffer) => return self.queue.write(buffer, 0, &image),
            None => self.copy(self.window.0, image.as_ptr())?,
        }
        if storage == Storage::Buffer {
            let (flags, start) =
                (CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, self.address() as *mut _);
            // SAFETY: the data lies in the mapping, which outlives the buffer.
            self.buffer = Some(unsafe {
                Buffer::from_raw(
                    create!(clCreateBuffer(self.context.raw(), flags, bytes.len(), start))?,
                    bytes.len(),
                )
            });
        }
        Ok(())
    }

    /// The data, or else the position of a damaged canary relative to it.
    pub fn read(&self) -> Result<Result<Vec<u8>, isize>> {
        let mut image = vec![0; self.window.1];
        if !matches!(self.backing, Backing::Device) {
            self.copy(image.as_mut_ptr(), self.window.0)?;
        }
        if let Some(buffer) = &self.buffer {
            self.queue.read_into(buffer, 0, &mut image[self.data.start..][..buffer.count()])?;
        }
        let mut canaries = (0..self.data.start).chain(self.data.end..image.len());
        Ok(match canaries.find(|&at| image[at] != CANARY) {
            Some(at) => Err(at as isize - self.data.start as isize),
            None => Ok(image[self.data.clone()].to_vec()),
        })
    }

    /// Between the window and a slice of its length.
    fn copy(&self, to: *mut u8, from: *const u8) -> Result<()> {
        let (queue, length) = (self.queue.raw(), self.window.1);
        // SAFETY: both sides have the window's length, no kernel runs, and the call blocks.
        unsafe {
            match self.backing {
                Backing::Svm => call!(clEnqueueSVMMemcpy(
                    queue,
                    CL_TRUE,
                    to.cast(),
                    from.cast(),
                    length,
                    0,
                    null(),
                    null_mut()
                ))?,
                _ => to.copy_from_nonoverlapping(from, length),
            }
        }
        Ok(())
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        _ = self.queue.finish();
        self.buffer = None;
        // SAFETY: the memory was made as it is freed, and nothing uses it any more.
        unsafe {
            match self.backing {
                Backing::Mapping(start, length) => _ = munmap(start, length),
                Backing::Svm => {
                    _ = function!(clSVMFree)
                        .map(|free| free(self.context.raw(), self.window.0.cast()))
                }
                Backing::Device => {}
            }
        }
    }
}
