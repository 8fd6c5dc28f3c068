//! Shared virtual memory.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_runtime::callback::Callback;
use ferrule_runtime::cl::*;
use ferrule_runtime::command::Command;
use ferrule_runtime::context::Context;
use ferrule_runtime::queue::Queue;

use crate::commands;
use crate::decode::{Opaque, list, nonempty_list};
use crate::enqueue::Enqueue;
use crate::entry::Pointer;
use crate::handle::{borrow, handle_of};

type FreeFn = unsafe extern "C" fn(cl_command_queue, u32, *mut Pointer, *mut c_void);

entry!(
    unsafe fn clSVMAlloc(
        context: cl_context,
        flags: u64,
        size: usize,
        alignment: u32,
    ) -> Option<Pointer> {
        // SAFETY: the handle is null or live.
        let context = unsafe { borrow::<Context>(context) }?;
        Ok(context.allocate_svm(flags, size, alignment)? as Pointer)
    }

    unsafe fn clSVMFree(context: cl_context, pointer: *mut c_void) -> Option<()> {
        // SAFETY: the handle is null or live.
        unsafe { borrow::<Context>(context) }?.blocks.free(pointer as u64);
        Ok(())
    }

    unsafe fn clEnqueueSVMFree(
        queue: cl_command_queue,
        length: u32,
        pointers: *const Pointer,
        callback: Option<FreeFn>,
        user_data: *mut c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.with(|queue, request| {
                let pointers = list(pointers, length, CL_INVALID_VALUE)?;
                let free = free_later(queue, pointers, callback, Opaque::new(user_data));
                queue.enqueue_on_host(CL_COMMAND_SVM_FREE, free, request)
            })
        }
    }

    unsafe fn clEnqueueSVMMemcpy(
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
                Command::copy_pointers(queue, CL_COMMAND_SVM_MEMCPY, from, to, size)
            })
        }
    }

    unsafe fn clEnqueueSVMMemFill(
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
                commands::fill_pointer(queue, CL_COMMAND_SVM_MEMFILL, pointer, pattern, size)
            })
        }
    }

    unsafe fn clEnqueueSVMMap(
        queue: cl_command_queue,
        blocking: cl_bool,
        flags: u64,
        pointer: *mut c_void,
        size: usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?.blocking(blocking);
            call.with(|queue, request| queue.map_pointer(pointer as u64, size, flags, request))
        }
    }

    unsafe fn clEnqueueSVMUnmap(
        queue: cl_command_queue,
        pointer: *mut c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let call = Enqueue::decode(queue, count, waits, event)?;
            call.with(|queue, request| queue.unmap_pointer(pointer as u64, request))
        }
    }

    unsafe fn clEnqueueSVMMigrateMem(
        queue: cl_command_queue,
        length: u32,
        pointers: *const Pointer,
        sizes: *const usize,
        flags: u64,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let size = |index| if sizes.is_null() { 0 } else { *sizes.add(index) };
                let pointers = nonempty_list(pointers, length)?.iter().enumerate();
                let regions = pointers.map(|(index, &pointer)| (pointer as u64, size(index)));
                Command::migrate_pointers(queue, CL_COMMAND_SVM_MIGRATE_MEM, regions, flags)
            })
        }
    }
);

/// # Safety
/// `callback` may be called with the queue, these pointers and `user_data` on any thread.
unsafe fn free_later(
    queue: &Arc<Queue>,
    pointers: &[Pointer],
    callback: Option<FreeFn>,
    user_data: Opaque<c_void>,
) -> Callback {
    let queue = queue.clone();
    let mut addresses: Vec<_> = pointers.iter().map(|&pointer| pointer as u64).collect();
    Box::new(move || match callback {
        // SAFETY: the caller's promise.
        Some(free) => unsafe {
            let (count, pointers) = (addresses.len() as u32, addresses.as_mut_ptr().cast());
            free(handle_of(&*queue), count, pointers, user_data.get());
        },
        None => addresses.iter().for_each(|&address| _ = queue.context.blocks.free(address)),
    })
}
