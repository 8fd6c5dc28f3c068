//! Reading, writing, copying, filling and mapping memory objects.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::{Command, Window};
use ferrule_runtime::memory::{Layout, Memory};
use ferrule_runtime::{Result, ensure};

use crate::commands::{self, Rect};
use crate::decode::{Out, nonempty_list, triple};
use crate::enqueue::Enqueue;
use crate::entry::Pointer;
use crate::handle::{borrow, borrow_all};

entry! {
    unsafe fn clEnqueueReadBuffer(
        queue: cl_command_queue, buffer: cl_mem, blocking: cl_bool, offset: usize, size: usize,
        pointer: *mut c_void, count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.blocking(blocking).command(|queue| {
                let buffer = borrow::<Memory>(buffer)?;
                let bytes = Window::buffer(&buffer, offset, size)?;
                let host = Window::host(pointer, Layout::linear(0, size))?;
                Command::copy(queue, CL_COMMAND_READ_BUFFER, bytes, host)
            })
        }
    }

    unsafe fn clEnqueueReadBufferRect(
        queue: cl_command_queue, buffer: cl_mem, blocking: cl_bool, origin: *const usize,
        host_origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize,
        host_row_pitch: usize, host_slice_pitch: usize, pointer: *mut c_void, count: u32,
        waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.blocking(blocking).command(|queue| {
                let buffer = borrow::<Memory>(buffer)?;
                let bytes = Window::buffer_rect(&buffer, Rect(origin, row_pitch, slice_pitch).layout(region)?)?;
                let host = Window::host(pointer, Rect(host_origin, host_row_pitch, host_slice_pitch).layout(region)?)?;
                Command::copy(queue, CL_COMMAND_READ_BUFFER_RECT, bytes, host)
            })
        }
    }

    unsafe fn clEnqueueReadImage(
        queue: cl_command_queue, image: cl_mem, blocking: cl_bool, origin: *const usize,
        region: *const usize, row_pitch: usize, slice_pitch: usize, pointer: *mut c_void,
        count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.blocking(blocking).command(|queue| {
                let image = borrow::<Memory>(image)?;
                let (bytes, host) = image_and_host(&image, Rect(origin, row_pitch, slice_pitch), region, pointer)?;
                Command::copy(queue, CL_COMMAND_READ_IMAGE, bytes, host)
            })
        }
    }

    unsafe fn clEnqueueWriteBuffer(
        queue: cl_command_queue, buffer: cl_mem, blocking: cl_bool, offset: usize, size: usize,
        pointer: *const c_void, count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.blocking(blocking).command(|queue| {
                let buffer = borrow::<Memory>(buffer)?;
                let bytes = Window::buffer(&buffer, offset, size)?;
                let host = Window::host(pointer, Layout::linear(0, size))?;
                Command::copy(queue, CL_COMMAND_WRITE_BUFFER, host, bytes)
            })
        }
    }

    unsafe fn clEnqueueWriteBufferRect(
        queue: cl_command_queue, buffer: cl_mem, blocking: cl_bool, origin: *const usize,
        host_origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize,
        host_row_pitch: usize, host_slice_pitch: usize, pointer: *const c_void, count: u32,
        waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.blocking(blocking).command(|queue| {
                let buffer = borrow::<Memory>(buffer)?;
                let bytes = Window::buffer_rect(&buffer, Rect(origin, row_pitch, slice_pitch).layout(region)?)?;
                let host = Window::host(pointer, Rect(host_origin, host_row_pitch, host_slice_pitch).layout(region)?)?;
                Command::copy(queue, CL_COMMAND_WRITE_BUFFER_RECT, host, bytes)
            })
        }
    }

    unsafe fn clEnqueueWriteImage(
        queue: cl_command_queue, image: cl_mem, blocking: cl_bool, origin: *const usize,
        region: *const usize, row_pitch: usize, slice_pitch: usize, pointer: *const c_void,
        count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.blocking(blocking).command(|queue| {
                let image = borrow::<Memory>(image)?;
                let (bytes, host) = image_and_host(&image, Rect(origin, row_pitch, slice_pitch), region, pointer)?;
                Command::copy(queue, CL_COMMAND_WRITE_IMAGE, host, bytes)
            })
        }
    }

    unsafe fn clEnqueueCopyBuffer(
        queue: cl_command_queue, source: cl_mem, target: cl_mem, from: usize, to: usize,
        size: usize, count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                commands::copy_buffer(queue, (source, from), (target, to), size)
            })
        }
    }

    unsafe fn clEnqueueCopyBufferRect(
        queue: cl_command_queue, source: cl_mem, target: cl_mem, from: *const usize,
        to: *const usize, region: *const usize, from_row_pitch: usize, from_slice_pitch: usize,
        to_row_pitch: usize, to_slice_pitch: usize, count: u32, waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let from = (source, Rect(from, from_row_pitch, from_slice_pitch));
                let to = (target, Rect(to, to_row_pitch, to_slice_pitch));
                commands::copy_buffer_rect(queue, from, to, region)
            })
        }
    }

    unsafe fn clEnqueueCopyImage(
        queue: cl_command_queue, source: cl_mem, target: cl_mem, from: *const usize,
        to: *const usize, region: *const usize, count: u32, waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                commands::copy_image(queue, (source, from), (target, to), region)
            })
        }
    }

    unsafe fn clEnqueueCopyImageToBuffer(
        queue: cl_command_queue, image: cl_mem, buffer: cl_mem, origin: *const usize,
        region: *const usize, offset: usize, count: u32, waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let kind = CL_COMMAND_COPY_IMAGE_TO_BUFFER;
                commands::copy_image_and_buffer(queue, kind, (image, origin), (buffer, offset), region)
            })
        }
    }

    unsafe fn clEnqueueCopyBufferToImage(
        queue: cl_command_queue, buffer: cl_mem, image: cl_mem, offset: usize, origin: *const usize,
        region: *const usize, count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let kind = CL_COMMAND_COPY_BUFFER_TO_IMAGE;
                commands::copy_image_and_buffer(queue, kind, (image, origin), (buffer, offset), region)
            })
        }
    }

    unsafe fn clEnqueueFillBuffer(
        queue: cl_command_queue, buffer: cl_mem, pattern: *const c_void, pattern_size: usize,
        offset: usize, size: usize, count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                commands::fill_buffer(queue, (buffer, offset), (pattern, pattern_size), size)
            })
        }
    }

    unsafe fn clEnqueueFillImage(
        queue: cl_command_queue, image: cl_mem, color: *const c_void, origin: *const usize,
        region: *const usize, count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                commands::fill_image(queue, (image, origin), color, region)
            })
        }
    }

    unsafe fn clEnqueueMapBuffer(
        queue: cl_command_queue, buffer: cl_mem, blocking: cl_bool, flags: u64, offset: usize,
        size: usize, count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<Pointer> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let buffer = borrow::<Memory>(buffer)?;
            map(call, CL_COMMAND_MAP_BUFFER, Window::buffer(&buffer, offset, size)?, flags)
        }
    }

    unsafe fn clEnqueueMapImage(
        queue: cl_command_queue, memory: cl_mem, blocking: cl_bool, flags: u64,
        origin: *const usize, region: *const usize, row_pitch: *mut usize, slice_pitch: *mut usize,
        count: u32, waits: *const cl_event, event: *mut cl_event,
    ) -> Result<Pointer> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let memory = borrow::<Memory>(memory)?;
            let image = memory.check_image()?;
            let pixels = Window::image(&memory, triple(origin)?, triple(region)?)?;
            let missing = row_pitch.is_null() || (slice_pitch.is_null() && image.has_slices());
            ensure!(!missing, CL_INVALID_VALUE, "there is no place for a pitch");
            Out::new(row_pitch).fill(image.row_pitch);
            Out::new(slice_pitch).fill(image.slice_pitch);
            map(call, CL_COMMAND_MAP_IMAGE, pixels, flags)
        }
    }

    unsafe fn clEnqueueUnmapMemObject(
        queue: cl_command_queue, memory: cl_mem, pointer: *mut c_void, count: u32,
        waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.with(|queue, request| {
                queue.unmap(&*borrow::<Memory>(memory)?, pointer as u64, request)
            })
        }
    }

    unsafe fn clEnqueueMigrateMemObjects(
        queue: cl_command_queue, length: u32, objects: *const cl_mem, flags: u64, count: u32,
        waits: *const cl_event, event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                Command::migrate(queue, &borrow_all(nonempty_list(objects, length)?)?, flags)
            })
        }
    }
}

/// `rect` has the origin in the image, and the pitches at `pointer`.
unsafe fn image_and_host(
    image: &Arc<Memory>,
    Rect(origin, row_pitch, slice_pitch): Rect,
    region: *const usize,
    pointer: *const c_void,
) -> Result<(Window<'_>, Window<'_>)> {
    let description = image.check_image()?;
    // SAFETY: the caller passes null or valid pointers.
    let (origin, region) = unsafe { (triple(origin)?, triple(region)?) };
    let pixels = Window::image(image, origin, region)?;
    Ok((pixels, Window::host(pointer, description.host_layout(region, row_pitch, slice_pitch)?)?))
}

fn map(call: Enqueue, kind: u32, window: Window<'_>, flags: u64) -> Result<Pointer> {
    let mut address = 0;
    call.with(|queue, request| {
        let mapped = queue.map(kind, window, flags, request)?;
        address = mapped.address;
        Ok(mapped.event)
    })?;
    Ok(address as Pointer)
}
