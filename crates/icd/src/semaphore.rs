//! `cl_khr_semaphore`.

use std::ffi::c_void;

use ferrule_runtime::cl::*;
use ferrule_runtime::context::Context;
use ferrule_runtime::platform::LogicalDevice;
use ferrule_runtime::semaphore::Semaphore;
use ferrule_runtime::{Result, bail, ensure};

use crate::decode::nonempty_list;
use crate::enqueue::Enqueue;
use crate::handle::{borrow, borrow_all, borrow_optional, publish, release, retain};
use crate::info::Reply;

entry!(
    unsafe fn clCreateSemaphoreWithPropertiesKHR(
        context: cl_context,
        properties: *const u64,
    ) -> Result<cl_semaphore_khr> {
        // SAFETY: the handles are null or live, and the list null or ended.
        unsafe {
            let context = borrow::<Context>(context)?;
            let (properties, device) = decode_properties(properties)?;
            let device = borrow_optional::<LogicalDevice>(device)?;
            Semaphore::new(&context, device.as_ref().map(|device| &***device), properties)
                .map(publish)
        }
    }

    unsafe fn clEnqueueWaitSemaphoresKHR(
        queue: cl_command_queue,
        length: u32,
        semaphores: *const cl_semaphore_khr,
        _payloads: *const u64,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.with(|queue, request| {
                queue.await_signal(&borrow_all(nonempty_list(semaphores, length)?)?, request)
            })
        }
    }

    unsafe fn clEnqueueSignalSemaphoresKHR(
        queue: cl_command_queue,
        length: u32,
        semaphores: *const cl_semaphore_khr,
        _payloads: *const u64,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.with(|queue, request| {
                queue.signal(&borrow_all(nonempty_list(semaphores, length)?)?, request)
            })
        }
    }

    unsafe fn clGetSemaphoreInfoKHR(
        semaphore: cl_semaphore_khr,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (semaphore, reply) =
            unsafe { (borrow::<Semaphore>(semaphore)?, Reply::new(room, value, size)) };
        match query {
            CL_SEMAPHORE_CONTEXT_KHR => reply.handle(&*semaphore.context),
            CL_SEMAPHORE_REFERENCE_COUNT_KHR => reply.reference_count(&**semaphore),
            CL_SEMAPHORE_PROPERTIES_KHR => reply.list(&semaphore.properties),
            CL_SEMAPHORE_TYPE_KHR => reply.value::<u32>(CL_SEMAPHORE_TYPE_BINARY_KHR),
            CL_SEMAPHORE_PAYLOAD_KHR => reply.value::<u64>(semaphore.is_signalled().into()),
            CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR => reply.handle(&*semaphore.device),
            _ => reply.unknown(query),
        }
    }

    /// This belongs to external semaphores, but programs look it up together with the rest.
    unsafe fn clGetSemaphoreHandleForTypeKHR(
        semaphore: cl_semaphore_khr,
        _device: cl_device_id,
        _kind: u32,
        _room: usize,
        _handle: *mut c_void,
        _size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { borrow::<Semaphore>(semaphore) }?;
        bail!(CL_INVALID_VALUE, "no semaphore can be exported")
    }

    unsafe fn clRetainSemaphoreKHR(semaphore: cl_semaphore_khr) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Semaphore>(semaphore) }
    }

    unsafe fn clReleaseSemaphoreKHR(semaphore: cl_semaphore_khr) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { release::<Semaphore>(semaphore) }.map(drop)
    }
);

/// The whole list, and the device that it names or null. The devices are a list within the list.
///
/// # Safety
/// `list` is null or ended.
unsafe fn decode_properties(list: *const u64) -> Result<(Vec<u64>, cl_device_id)> {
    ensure!(!list.is_null(), CL_INVALID_VALUE, "a semaphore needs properties");
    let mut words = Vec::new();
    let mut next = || {
        // SAFETY: nothing is read after a zero that could end the list.
        let word = unsafe { *list.add(words.len()) };
        words.push(word);
        word
    };
    let (mut has_type, mut device) = (false, 0);
    while let name @ 1.. = next() {
        match u32::try_from(name) {
            Ok(CL_SEMAPHORE_TYPE_KHR) if !has_type => {
                has_type = next() == CL_SEMAPHORE_TYPE_BINARY_KHR.into();
                ensure!(has_type, CL_INVALID_PROPERTY, "every semaphore is binary");
            }
            Ok(CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR) if device == 0 => {
                device = next();
                ensure!(
                    device != 0 && next() == 0,
                    CL_INVALID_DEVICE,
                    "a semaphore belongs to exactly one device"
                );
            }
            _ => {
                bail!(CL_INVALID_PROPERTY, "{name:#x} is no semaphore property, or is given twice")
            }
        }
    }
    ensure!(has_type, CL_INVALID_VALUE, "a semaphore needs a type");
    Ok((words, device as cl_device_id))
}
