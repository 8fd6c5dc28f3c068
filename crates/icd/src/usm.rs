//! `cl_intel_unified_shared_memory`.

use std::ffi::c_void;
use std::ptr::null_mut;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::Command;
use ferrule_runtime::context::Context;
use ferrule_runtime::memory::{Block, BlockKind};
use ferrule_runtime::platform::LogicalDevice;
use ferrule_runtime::{Result, ensure};

use crate::commands;
use crate::decode::{property_list, property_pairs};
use crate::enqueue::Enqueue;
use crate::entry::Pointer;
use crate::handle::{borrow, borrow_optional};
use crate::info::Reply;

const FLAGS_QUERY: u32 = CL_MEM_ALLOC_FLAGS_INTEL as u32;

entry!(
    unsafe fn clHostMemAllocINTEL(
        context: cl_context,
        properties: *const u64,
        size: usize,
        alignment: u32,
    ) -> Result<Pointer> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe { allocate(context, BlockKind::Host, null_mut(), properties, size, alignment) }
    }

    unsafe fn clDeviceMemAllocINTEL(
        context: cl_context,
        device: cl_device_id,
        properties: *const u64,
        size: usize,
        alignment: u32,
    ) -> Result<Pointer> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe { allocate(context, BlockKind::Device, device, properties, size, alignment) }
    }

    unsafe fn clSharedMemAllocINTEL(
        context: cl_context,
        device: cl_device_id,
        properties: *const u64,
        size: usize,
        alignment: u32,
    ) -> Result<Pointer> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe { allocate(context, BlockKind::Shared, device, properties, size, alignment) }
    }

    unsafe fn clMemFreeINTEL(context: cl_context, pointer: *mut c_void) -> Result<()> {
        // SAFETY: the handle is null or live.
        free(&*unsafe { borrow(context) }?, pointer)
    }

    unsafe fn clMemBlockingFreeINTEL(context: cl_context, pointer: *mut c_void) -> Result<()> {
        // SAFETY: the handle is null or live.
        let context = unsafe { borrow::<Context>(context) }?;
        if !pointer.is_null() {
            // Any kernel may reach the allocation through pointers that it loads.
            context.queues().iter().try_for_each(|queue| queue.finish())?;
        }
        free(&context, pointer)
    }

    unsafe fn clGetMemAllocInfoINTEL(
        context: cl_context,
        pointer: *const c_void,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (context, reply) =
            unsafe { (borrow::<Context>(context)?, Reply::new(room, value, size)) };
        let block =
            context.blocks.find(pointer as u64).filter(|block| block.kind != BlockKind::Svm);
        let block = block.as_deref();
        let range = block.map_or(0..0, Block::range);
        match query {
            CL_MEM_ALLOC_TYPE_INTEL => reply.value::<u32>(match block.map(|block| block.kind) {
                Some(BlockKind::Host) => CL_MEM_TYPE_HOST_INTEL,
                Some(BlockKind::Device) => CL_MEM_TYPE_DEVICE_INTEL,
                Some(BlockKind::Shared) => CL_MEM_TYPE_SHARED_INTEL,
                Some(BlockKind::Svm) | None => CL_MEM_TYPE_UNKNOWN_INTEL,
            }),
            CL_MEM_ALLOC_BASE_PTR_INTEL => reply.value::<u64>(range.start),
            CL_MEM_ALLOC_SIZE_INTEL => reply.value::<u64>(range.end - range.start),
            CL_MEM_ALLOC_DEVICE_INTEL => {
                reply.optional_handle(block.and_then(|b| b.device.as_deref()))
            }
            FLAGS_QUERY => reply.value::<u64>(block.map_or(0, |block| block.flags)),
            _ => reply.unknown(query),
        }
    }

    unsafe fn clEnqueueMemFillINTEL(
        queue: cl_command_queue,
        pointer: *mut c_void,
        pattern: *const c_void,
        pattern_size: usize,
        size: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let pattern = (pattern, pattern_size);
                commands::fill_pointer(queue, CL_COMMAND_MEMFILL_INTEL, pointer, pattern, size)
            })
        }
    }

    unsafe fn clEnqueueMemsetINTEL(
        queue: cl_command_queue,
        pointer: *mut c_void,
        value: i32,
        size: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let low_byte = ((&raw const value).cast(), 1);
                commands::fill_pointer(queue, CL_COMMAND_MEMFILL_INTEL, pointer, low_byte, size)
            })
        }
    }

    unsafe fn clEnqueueMemcpyINTEL(
        queue: cl_command_queue,
        blocking: cl_bool,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.blocking(blocking).command(|queue| {
                Command::copy_pointers(queue, CL_COMMAND_MEMCPY_INTEL, from, to, size)
            })
        }
    }

    unsafe fn clEnqueueMigrateMemINTEL(
        queue: cl_command_queue,
        pointer: *const c_void,
        size: usize,
        flags: u64,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let region = [(pointer as u64, size)].into_iter();
                Command::migrate_pointers(queue, CL_COMMAND_MIGRATEMEM_INTEL, region, flags)
            })
        }
    }

    unsafe fn clEnqueueMemAdviseINTEL(
        queue: cl_command_queue,
        _pointer: *const c_void,
        _size: usize,
        advice: u32,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?;
            ensure!(advice == 0, CL_INVALID_VALUE, "the extension defines no advice");
            call.submit(Command::new(CL_COMMAND_MEMADVISE_INTEL))
        }
    }
);

unsafe fn allocate(
    context: cl_context,
    kind: BlockKind,
    device: cl_device_id,
    properties: *const u64,
    size: usize,
    alignment: u32,
) -> Result<Pointer> {
    const PLACEMENTS: u64 =
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    // SAFETY: the caller passes null or live handles, and a null or ended list.
    let (context, device, properties) = unsafe {
        (
            borrow::<Context>(context)?,
            borrow_optional::<LogicalDevice>(device)?,
            property_list(properties),
        )
    };
    ensure!(device.is_some() || kind != BlockKind::Device, CL_INVALID_DEVICE, "the device is null");
    let mut flags = 0;
    for &[name, value] in property_pairs(properties, CL_INVALID_PROPERTY)? {
        let valid = name == CL_MEM_ALLOC_FLAGS_INTEL
            && value & !(PLACEMENTS | CL_MEM_ALLOC_WRITE_COMBINED_INTEL) == 0
            && (value & PLACEMENTS).count_ones() <= u32::from(kind == BlockKind::Shared);
        ensure!(valid, CL_INVALID_PROPERTY, "{name:#x} = {value:#x} does not suit this allocation");
        flags = value;
    }
    Ok(context.allocate_block(kind, device.as_deref(), flags, size, alignment)? as Pointer)
}

fn free(context: &Context, pointer: *mut c_void) -> Result<()> {
    let known = pointer.is_null() || context.blocks.free(pointer as u64);
    ensure!(known, CL_INVALID_VALUE, "no allocation starts at {pointer:?}");
    Ok(())
}
