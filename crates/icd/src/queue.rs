//! Command queues, markers and barriers.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ferrule_runtime::cl::*;
use ferrule_runtime::command::Command;
use ferrule_runtime::context::Context;
use ferrule_runtime::platform::LogicalDevice;
use ferrule_runtime::queue::Queue;
use ferrule_runtime::{bail, ensure};

use crate::decode::{Out, nonempty_list, property_list, property_pairs};
use crate::enqueue::{Enqueue, borrow_events, host_queue};
use crate::handle::{borrow, publish, release, retain};
use crate::info::Reply;

/// Those of priority and of throttling have the same numbers. No device acts on them.
const HINT_LEVELS: [u32; 3] =
    [CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_LOW_KHR];

entry!(
    unsafe fn clCreateCommandQueue(
        context: cl_context,
        device: cl_device_id,
        properties: u64,
    ) -> Result<cl_command_queue> {
        // SAFETY: the handles are null or live.
        let (context, device) =
            unsafe { (borrow::<Context>(context)?, borrow::<LogicalDevice>(device)?) };
        Ok(publish(Queue::new(&context, &device, properties, Vec::new())?))
    }

    unsafe fn clCreateCommandQueueWithProperties(
        context: cl_context,
        device: cl_device_id,
        list: *const u64,
    ) -> Result<cl_command_queue> {
        // SAFETY: the handles are null or live, and the list null or ended.
        let (context, device, list) = unsafe {
            (borrow::<Context>(context)?, borrow::<LogicalDevice>(device)?, property_list(list))
        };
        let (mut properties, mut size, mut has_hint) = (0, None, false);
        for &[name, value] in property_pairs(list, CL_INVALID_VALUE)? {
            match name {
                CL_QUEUE_PRIORITY_KHR | CL_QUEUE_THROTTLE_KHR => {
                    ensure!(
                        HINT_LEVELS.iter().any(|&level| value == level.into()),
                        CL_INVALID_VALUE,
                        "a hint is high, medium or low, not {value}"
                    );
                    has_hint = true;
                }
                _ if name == CL_QUEUE_PROPERTIES.into() => properties = value,
                _ if name == CL_QUEUE_SIZE.into() => size = Some(value),
                _ => bail!(CL_INVALID_VALUE, "{name:#x} is not a queue property"),
            }
        }
        if properties & CL_QUEUE_ON_DEVICE != 0 {
            ensure!(!has_hint, CL_INVALID_QUEUE_PROPERTIES, "a queue on a device takes no hints");
            return Queue::on_device(&context, &device, properties, list.to_vec(), size)
                .map(publish);
        }
        ensure!(size.is_none(), CL_INVALID_VALUE, "only queues on a device have a size");
        Ok(publish(Queue::new(&context, &device, properties, list.to_vec())?))
    }

    unsafe fn clSetDefaultDeviceCommandQueue(
        context: cl_context,
        device: cl_device_id,
        queue: cl_command_queue,
    ) -> Result<()> {
        // SAFETY: the handles are null or live.
        unsafe {
            let context = borrow::<Context>(context)?;
            let member = context.member(&*borrow::<LogicalDevice>(device)?)?;
            member.check_device_enqueue()?;
            member.set_default_queue(&*borrow::<Queue>(queue)?)
        }
    }

    unsafe fn clRetainCommandQueue(queue: cl_command_queue) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Queue>(queue) }
    }

    unsafe fn clReleaseCommandQueue(queue: cl_command_queue) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe {
            // A release flushes. Where it cannot, in a forked child, it must still release.
            _ = borrow::<Queue>(queue)?.flush();
            release::<Queue>(queue)?.inspect(Queue::watch_if_released);
        }
        Ok(())
    }

    unsafe fn clGetCommandQueueInfo(
        queue: cl_command_queue,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (queue, reply) = unsafe { (borrow::<Queue>(queue)?, Reply::new(room, value, size)) };
        match query {
            CL_QUEUE_CONTEXT => reply.handle(&*queue.context),
            CL_QUEUE_DEVICE => reply.handle(&**queue.device()),
            CL_QUEUE_REFERENCE_COUNT => reply.reference_count(&**queue),
            CL_QUEUE_PROPERTIES => reply.value::<u64>(queue.properties()),
            CL_QUEUE_PROPERTIES_ARRAY => reply.list(&queue.property_list),
            CL_QUEUE_DEVICE_DEFAULT => {
                reply.optional_handle(queue.member().default_queue().as_deref())
            }
            CL_QUEUE_SIZE => match queue.size_on_device {
                Some(size) => reply.value::<u32>(size),
                None => bail!(CL_INVALID_COMMAND_QUEUE, "only queues on a device have a size"),
            },
            _ => reply.unknown(query),
        }
    }

    unsafe fn clSetCommandQueueProperty(
        queue: cl_command_queue,
        properties: u64,
        enable: cl_bool,
        before: *mut u64,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the output null or writable.
        let (queue, before) = unsafe { (host_queue(queue)?, Out::new(before)) };
        before.fill(queue.set_properties(properties, enable != CL_FALSE)?);
        Ok(())
    }

    unsafe fn clFlush(queue: cl_command_queue) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { host_queue(queue) }?.flush()
    }

    unsafe fn clFinish(queue: cl_command_queue) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { host_queue(queue) }?.finish()
    }

    unsafe fn clEnqueueMarkerWithWaitList(
        queue: cl_command_queue,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: the handles are null or live, and `waits` spans `count` of them.
        unsafe { Enqueue::decode(queue, count, waits, event) }?.submit(Command::marker(count > 0))
    }

    unsafe fn clEnqueueBarrierWithWaitList(
        queue: cl_command_queue,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: the handles are null or live, and `waits` spans `count` of them.
        unsafe { Enqueue::decode(queue, count, waits, event) }?.submit(Command::barrier(count > 0))
    }

    unsafe fn clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> Result<()> {
        // SAFETY: the handle is null or live, and the output null or writable.
        let call = unsafe { Enqueue::decode(queue, 0, null(), event) }?;
        ensure!(!event.is_null(), CL_INVALID_VALUE, "the event is null");
        call.submit(Command::marker(false))
    }

    unsafe fn clEnqueueBarrier(queue: cl_command_queue) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { Enqueue::decode(queue, 0, null(), null_mut()) }?.submit(Command::barrier(false))
    }

    unsafe fn clEnqueueWaitForEvents(
        queue: cl_command_queue,
        count: u32,
        waits: *const cl_event,
    ) -> Result<()> {
        // SAFETY: the handles are null or live, and `waits` spans `count` of them.
        unsafe {
            // This older function has its own codes for a bad list.
            borrow::<Queue>(queue)?;
            borrow_events(nonempty_list(waits, count)?)?;
            Enqueue::decode(queue, count, waits, null_mut())?.submit(Command::barrier(true))
        }
    }
);
