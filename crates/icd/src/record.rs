//! Recording commands into a command buffer.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::{Command, CommandBuffer, NdRange};
use ferrule_runtime::kernel::Kernel;
use ferrule_runtime::queue::Queue;
use ferrule_runtime::{Result, ensure};

use crate::commands::{self, Rect};
use crate::decode::{Out, list, property_list, property_pairs};
use crate::handle::{Borrowed, borrow, handle_of};

entry!(
    unsafe fn clCommandBarrierWithWaitListKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?
                .add(|_| Ok(Command::barrier(true)))
        }
    }

    unsafe fn clCommandCopyBufferKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        source: cl_mem,
        target: cl_mem,
        from: usize,
        to: usize,
        size: usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?
                .add(|queue| commands::copy_buffer(queue, (source, from), (target, to), size))
        }
    }

    unsafe fn clCommandCopyBufferRectKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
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
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?.add(|queue| {
                let from = (source, Rect(from, from_row_pitch, from_slice_pitch));
                let to = (target, Rect(to, to_row_pitch, to_slice_pitch));
                commands::copy_buffer_rect(queue, from, to, region)
            })
        }
    }

    unsafe fn clCommandCopyBufferToImageKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        source: cl_mem,
        image: cl_mem,
        offset: usize,
        origin: *const usize,
        region: *const usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?.add(|queue| {
                let kind = CL_COMMAND_COPY_BUFFER_TO_IMAGE;
                commands::copy_image_and_buffer(
                    queue,
                    kind,
                    (image, origin),
                    (source, offset),
                    region,
                )
            })
        }
    }

    unsafe fn clCommandCopyImageKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        source: cl_mem,
        target: cl_mem,
        from: *const usize,
        to: *const usize,
        region: *const usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?
                .add(|queue| commands::copy_image(queue, (source, from), (target, to), region))
        }
    }

    unsafe fn clCommandCopyImageToBufferKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        image: cl_mem,
        target: cl_mem,
        origin: *const usize,
        region: *const usize,
        offset: usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?.add(|queue| {
                let kind = CL_COMMAND_COPY_IMAGE_TO_BUFFER;
                commands::copy_image_and_buffer(
                    queue,
                    kind,
                    (image, origin),
                    (target, offset),
                    region,
                )
            })
        }
    }

    unsafe fn clCommandFillBufferKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        target: cl_mem,
        pattern: *const c_void,
        pattern_size: usize,
        offset: usize,
        size: usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?.add(|queue| {
                commands::fill_buffer(queue, (target, offset), (pattern, pattern_size), size)
            })
        }
    }

    unsafe fn clCommandFillImageKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        image: cl_mem,
        color: *const c_void,
        origin: *const usize,
        region: *const usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?
                .add(|queue| commands::fill_image(queue, (image, origin), color, region))
        }
    }

    unsafe fn clCommandSVMMemcpyKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?
                .add(|queue| Command::copy_pointers(queue, CL_COMMAND_SVM_MEMCPY, from, to, size))
        }
    }

    unsafe fn clCommandSVMMemFillKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        pointer: *mut c_void,
        pattern: *const c_void,
        pattern_size: usize,
        size: usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?.add(|queue| {
                let pattern = (pattern, pattern_size);
                commands::fill_pointer(queue, CL_COMMAND_SVM_MEMFILL, pointer, pattern, size)
            })
        }
    }

    unsafe fn clCommandNDRangeKernelKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        kernel: cl_kernel,
        dimensions: u32,
        offset: *const usize,
        global: *const usize,
        local: *const usize,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Record::decode(buffer, queue, properties, count, waits, point, handle)?
                .add_launch(&*borrow(kernel)?, commands::range(dimensions, offset, global, local)?)
        }
    }
);

/// The arguments that every `clCommand*` function shares.
struct Record<'a> {
    buffer: Borrowed<CommandBuffer>,
    properties: &'a [u64],
    waits: &'a [u32],
    point: Out<u32>,
    handle: Out<cl_mutable_command_khr>,
}

impl Record<'_> {
    unsafe fn decode(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const u64,
        count: u32,
        waits: *const u32,
        point: *mut u32,
        handle: *mut cl_mutable_command_khr,
    ) -> Result<Self> {
        // SAFETY: the caller passes a null or live handle, and null or valid pointers.
        unsafe {
            let (buffer, properties) = (borrow(buffer)?, property_list(properties));
            ensure!(queue.is_null(), CL_INVALID_COMMAND_QUEUE, "a command buffer has one queue");
            let waits = list(waits, count, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR)?;
            Ok(Self { buffer, properties, waits, point: Out::new(point), handle: Out::new(handle) })
        }
    }

    fn add(self, make: impl FnOnce(&Queue) -> Result<Command>) -> Result<()> {
        let plain = self.properties.len() <= 1 && !self.handle.is_wanted();
        ensure!(plain, CL_INVALID_VALUE, "only launches have properties and handles");
        self.point.fill(self.buffer.record(self.waits, make)?);
        Ok(())
    }

    /// # Safety
    /// As for [`CommandBuffer::record_launch`].
    unsafe fn add_launch(self, kernel: &Arc<Kernel>, range: NdRange) -> Result<()> {
        let properties = (self.properties, property_pairs(self.properties, CL_INVALID_VALUE)?);
        // SAFETY: the caller's promise.
        let (point, dispatch) =
            unsafe { self.buffer.record_launch(self.waits, properties, kernel, range) }?;
        self.point.fill(point);
        self.handle.fill(handle_of(&*dispatch));
        Ok(())
    }
}
