//! Typed buffers.

use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use anyhow::Result;
use opencl_sys::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::loader::owned_handle;
use crate::{Context, Queue, call, create};

/// A type that a device may read and write.
pub trait Plain: Copy + FromBytes + Immutable + IntoBytes + 'static {}

impl<T: Copy + FromBytes + Immutable + IntoBytes + 'static> Plain for T {}

owned_handle!(Handle, clReleaseMemObject);

pub struct Buffer<T> {
    handle: Handle,
    count: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Buffer<T> {
    /// Takes over a buffer or image of `count` elements.
    ///
    /// # Safety
    /// `raw` is live, and the caller gives up one reference to it.
    pub unsafe fn from_raw(raw: cl_mem, count: usize) -> Self {
        Buffer { handle: Handle(raw), count, element: PhantomData }
    }

    pub fn raw(&self) -> cl_mem {
        self.handle.raw()
    }

    /// Another handle to the same memory.
    pub fn share(&self) -> Result<Self> {
        // SAFETY: the new handle owns the new reference.
        unsafe {
            call!(clRetainMemObject(self.raw())).map(|()| Buffer::from_raw(self.raw(), self.count))
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        self.count * size_of::<T>()
    }
}

impl Context {
    pub fn allocate<T: Plain>(&self, count: usize) -> Result<Buffer<T>> {
        let bytes = count * size_of::<T>();
        // SAFETY: no host memory is passed, and the new reference is handed on.
        unsafe {
            let raw = create!(clCreateBuffer(self.raw(), CL_MEM_READ_WRITE, bytes, null_mut()))?;
            Ok(Buffer::from_raw(raw, count))
        }
    }
}

impl Queue {
    /// Writes from element `first` on, and waits.
    pub fn write<T: Plain>(&self, buffer: &Buffer<T>, first: usize, data: &[T]) -> Result<()> {
        let (offset, bytes, from) =
            (first * size_of::<T>(), size_of_val(data), data.as_ptr().cast());
        // SAFETY: the call blocks, so `data` outlives it.
        unsafe {
            call!(clEnqueueWriteBuffer(
                self.raw(),
                buffer.raw(),
                CL_TRUE,
                offset,
                bytes,
                from,
                0,
                null(),
                null_mut()
            ))
        }
    }

    /// Reads from element `first` on, and waits.
    pub fn read_into<T: Plain>(
        &self,
        buffer: &Buffer<T>,
        first: usize,
        data: &mut [T],
    ) -> Result<()> {
        let (offset, bytes, to) =
            (first * size_of::<T>(), size_of_val(data), data.as_mut_ptr().cast());
        // SAFETY: the call blocks, so `data` outlives it, and any bytes make a valid `T`.
        unsafe {
            call!(clEnqueueReadBuffer(
                self.raw(),
                buffer.raw(),
                CL_TRUE,
                offset,
                bytes,
                to,
                0,
                null(),
                null_mut()
            ))
        }
    }

    pub fn read<T: Plain>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut data = vec![T::new_zeroed(); buffer.count];
        self.read_into(buffer, 0, &mut data)?;
        Ok(data)
    }

    pub fn copy<T: Plain>(&self, from: &Buffer<T>, to: &Buffer<T>) -> Result<()> {
        // SAFETY: the handles are live.
        unsafe {
            call!(clEnqueueCopyBuffer(
                self.raw(),
                from.raw(),
                to.raw(),
                0,
                0,
                from.bytes(),
                0,
                null(),
                null_mut()
            ))
        }
    }

    pub fn fill<T: Plain>(&self, buffer: &Buffer<T>, value: T) -> Result<()> {
        let (pattern, size) = ((&raw const value).cast(), size_of::<T>());
        // SAFETY: the pattern is copied before the call returns.
        unsafe {
            call!(clEnqueueFillBuffer(
                self.raw(),
                buffer.raw(),
                pattern,
                size,
                0,
                buffer.bytes(),
                0,
                null(),
                null_mut()
            ))
        }
    }

    /// Maps the whole buffer for the time that `visit` runs.
    pub fn map<T: Plain, R>(
        &self,
        buffer: &mut Buffer<T>,
        visit: impl FnOnce(&mut [T]) -> R,
    ) -> Result<R> {
        let (queue, memory, flags) = (self.raw(), buffer.raw(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the blocking map yields the buffer's elements, which stay valid until the unmap.
        unsafe {
            let start = create!(clEnqueueMapBuffer(
                queue,
                memory,
                CL_TRUE,
                flags,
                0,
                buffer.bytes(),
                0,
                null(),
                null_mut()
            ))?;
            let result = visit(std::slice::from_raw_parts_mut(start.cast(), buffer.count));
            call!(clEnqueueUnmapMemObject(queue, memory, start, 0, null(), null_mut()))?;
            Ok(result)
        }
    }
}
