//! Reading, writing, copying, filling and mapping memory objects.

use std::ffi::c_void;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::{Command, Window};
use ferrule_runtime::memory::{Layout, Memory};
use ferrule_runtime::{Result, ensure};

use crate::commands::{self, Rect};
use crate::decode::{Out, nonempty_list, triple};
use crate::enqueue::Enqueue;
use crate::entry::Pointer;
use crate::handle::{borrow, borrow_all};

entry!(
    unsafe fn clEnqueueReadBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        offset: usize,
        size: usize,
        pointer: *mut c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            bytes(call, CL_COMMAND_READ_BUFFER, (buffer, offset), pointer, size)
        }
    }

    unsafe fn clEnqueueReadBufferRect(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        origin: *const usize,
        host_origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        pointer: *mut c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let inner = Rect(origin, row_pitch, slice_pitch);
            let outer = Rect(host_origin, host_row_pitch, host_slice_pitch);
            rows(call, CL_COMMAND_READ_BUFFER_RECT, (buffer, inner), (pointer, outer), region)
        }
    }

    unsafe fn clEnqueueReadImage(
        queue: cl_command_queue,
        image: cl_mem,
        blocking: cl_bool,
        origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        pointer: *mut c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let rect = Rect(origin, row_pitch, slice_pitch);
            pixels(call, CL_COMMAND_READ_IMAGE, image, rect, region, pointer)
        }
    }

    unsafe fn clEnqueueWriteBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        offset: usize,
        size: usize,
        pointer: *const c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            bytes(call, CL_COMMAND_WRITE_BUFFER, (buffer, offset), pointer, size)
        }
    }

    unsafe fn clEnqueueWriteBufferRect(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        origin: *const usize,
        host_origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        pointer: *const c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let inner = Rect(origin, row_pitch, slice_pitch);
            let outer = Rect(host_origin, host_row_pitch, host_slice_pitch);
            rows(call, CL_COMMAND_WRITE_BUFFER_RECT, (buffer, inner), (pointer, outer), region)
        }
    }

    unsafe fn clEnqueueWriteImage(
        queue: cl_command_queue,
        image: cl_mem,
        blocking: cl_bool,
        origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        pointer: *const c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let rect = Rect(origin, row_pitch, slice_pitch);
            pixels(call, CL_COMMAND_WRITE_IMAGE, image, rect, region, pointer)
        }
    }

    unsafe fn clEnqueueCopyBuffer(
        queue: cl_command_queue,
        source: cl_mem,
        target: cl_mem,
        from: usize,
        to: usize,
        size: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?
                .command(|queue| commands::copy_buffer(queue, (source, from), (target, to), size))
        }
    }

    unsafe fn clEnqueueCopyBufferRect(
        queue: cl_command_queue,
        source: cl_mem,
        target: cl_mem,
        from: *const usize,
        to: *const usize,
        region: *const usize,
        from_row_pitch: usize,
        from_slice_pitch: usize,
        to_row_pitch: usize,
        to_slice_pitch: usize,
        count: u32,
        waits: *const cl_event,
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
        queue: cl_command_queue,
        source: cl_mem,
        target: cl_mem,
        from: *const usize,
        to: *const usize,
        region: *const usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?
                .command(|queue| commands::copy_image(queue, (source, from), (target, to), region))
        }
    }

    unsafe fn clEnqueueCopyImageToBuffer(
        queue: cl_command_queue,
        image: cl_mem,
        buffer: cl_mem,
        origin: *const usize,
        region: *const usize,
        offset: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let kind = CL_COMMAND_COPY_IMAGE_TO_BUFFER;
                commands::copy_image_and_buffer(
                    queue,
                    kind,
                    (image, origin),
                    (buffer, offset),
                    region,
                )
            })
        }
    }

    unsafe fn clEnqueueCopyBufferToImage(
        queue: cl_command_queue,
        buffer: cl_mem,
        image: cl_mem,
        offset: usize,
        origin: *const usize,
        region: *const usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let kind = CL_COMMAND_COPY_BUFFER_TO_IMAGE;
                commands::copy_image_and_buffer(
                    queue,
                    kind,
                    (image, origin),
                    (buffer, offset),
                    region,
                )
            })
        }
    }

    unsafe fn clEnqueueFillBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        pattern: *const c_void,
        pattern_size: usize,
        offset: usize,
        size: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                commands::fill_buffer(queue, (buffer, offset), (pattern, pattern_size), size)
            })
        }
    }

    unsafe fn clEnqueueFillImage(
        queue: cl_command_queue,
        image: cl_mem,
        color: *const c_void,
        origin: *const usize,
        region: *const usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?
                .command(|queue| commands::fill_image(queue, (image, origin), color, region))
        }
    }

    unsafe fn clEnqueueMapBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        flags: u64,
        offset: usize,
        size: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<Pointer> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let buffer = borrow::<Memory>(buffer)?;
            map(call, CL_COMMAND_MAP_BUFFER, Window::buffer(&buffer, offset, size)?, flags)
        }
    }

    unsafe fn clEnqueueMapImage(
        queue: cl_command_queue,
        memory: cl_mem,
        blocking: cl_bool,
        flags: u64,
        origin: *const usize,
        region: *const usize,
        row_pitch: *mut usize,
        slice_pitch: *mut usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<Pointer> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            let memory = borrow::<Memory>(memory)?;
            let pixels = commands::image_window(&memory, origin, region)?;
            let (image, _) =
                memory.check_image()?.level(commands::image_origin(&memory, origin)?.0)?;
            if flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0 {
                memory.check_mutable()?;
            }
            let missing = row_pitch.is_null() || (slice_pitch.is_null() && image.has_slices());
            ensure!(!missing, CL_INVALID_VALUE, "there is no place for a pitch");
            Out::new(row_pitch).fill(image.row_pitch);
            Out::new(slice_pitch).fill(image.slice_pitch);
            map(call, CL_COMMAND_MAP_IMAGE, pixels, flags)
        }
    }

    unsafe fn clEnqueueUnmapMemObject(
        queue: cl_command_queue,
        memory: cl_mem,
        pointer: *mut c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.with(|queue, request| {
                queue.unmap(&*borrow::<Memory>(memory)?, pointer as u64, request)
            })
        }
    }

    unsafe fn clEnqueueMigrateMemObjects(
        queue: cl_command_queue,
        length: u32,
        objects: *const cl_mem,
        flags: u64,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                Command::migrate(queue, &borrow_all(nonempty_list(objects, length)?)?, flags)
            })
        }
    }
);

unsafe fn bytes(
    call: Enqueue,
    kind: u32,
    (buffer, offset): (cl_mem, usize),
    pointer: *const c_void,
    size: usize,
) -> Result<()> {
    // SAFETY: the caller passes a null or live handle.
    let buffer = unsafe { borrow::<Memory>(buffer) }?;
    // SAFETY: the caller passes a pointer that spans the layout until the command ends.
    unsafe {
        exchange(
            call,
            kind,
            Window::buffer(&buffer, offset, size)?,
            pointer,
            Layout::linear(0, size),
        )
    }
}

unsafe fn rows(
    call: Enqueue,
    kind: u32,
    (buffer, inner): (cl_mem, Rect),
    (pointer, outer): (*const c_void, Rect),
    region: *const usize,
) -> Result<()> {
    // SAFETY: the caller passes a null or live handle, and null or valid pointers.
    let (buffer, inner, outer) =
        unsafe { (borrow::<Memory>(buffer)?, inner.layout(region)?, outer.layout(region)?) };
    // SAFETY: the caller passes a pointer that spans the layout until the command ends.
    unsafe { exchange(call, kind, Window::buffer_rect(&buffer, inner)?, pointer, outer) }
}

/// The rectangle has the origin in the image, and the pitches at `pointer`.
unsafe fn pixels(
    call: Enqueue,
    kind: u32,
    image: cl_mem,
    Rect(origin, row_pitch, slice_pitch): Rect,
    region: *const usize,
    pointer: *const c_void,
) -> Result<()> {
    // SAFETY: the caller passes a null or live handle, and null or valid pointers.
    let image = unsafe { borrow::<Memory>(image) }?;
    // SAFETY: likewise.
    let (window, region) =
        unsafe { (commands::image_window(&image, origin, region)?, triple(region)?) };
    let layout = image.check_image()?.host_layout(region, row_pitch, slice_pitch)?;
    // SAFETY: the caller passes a pointer that spans the layout until the command ends.
    unsafe { exchange(call, kind, window, pointer, layout) }
}

/// Reads or writes, as `kind` says.
///
/// # Safety
/// As for [`Window::host`].
unsafe fn exchange(
    call: Enqueue,
    kind: u32,
    object: Window<'_>,
    pointer: *const c_void,
    layout: Layout,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let host = unsafe { Window::host(pointer, layout) }?;
    let reads = matches!(
        kind,
        CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT | CL_COMMAND_READ_IMAGE
    );
    let (from, to) = if reads { (object, host) } else { (host, object) };
    call.command(|queue| Command::copy(queue, kind, from, to))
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
