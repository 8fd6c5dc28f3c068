//! Events.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::context::Context;
use ferrule_runtime::error;
use ferrule_runtime::event::Event;
use smallvec::SmallVec;

use crate::decode::{Opaque, nonempty_list};
use crate::enqueue::borrow_events;
use crate::handle::{borrow, handle_of, publish, release, retain};
use crate::info::Reply;

type StatusFn = unsafe extern "C" fn(cl_event, i32, *mut c_void);

entry!(
    unsafe fn clCreateUserEvent(context: cl_context) -> Result<cl_event> {
        // SAFETY: the handle is null or live.
        Ok(publish(Event::user(unsafe { borrow::<Context>(context) }?.clone())))
    }

    unsafe fn clSetUserEventStatus(event: cl_event, status: i32) -> Result<()> {
        // SAFETY: the handle is null or live.
        let event = unsafe { borrow::<Event>(event) }?;
        // A thread that waits for the event may release it before this call has returned.
        Arc::clone(&event).set_user_status(status)
    }

    unsafe fn clRetainEvent(event: cl_event) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Event>(event) }
    }

    unsafe fn clReleaseEvent(event: cl_event) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { release::<Event>(event) }.map(drop)
    }

    unsafe fn clWaitForEvents(count: u32, events: *const cl_event) -> Result<()> {
        // SAFETY: the list is null or has `count` handles, which are null or live.
        let events = unsafe { borrow_events(nonempty_list(events, count)?) }?;
        // A callback may release an event while this call still waits.
        let events: SmallVec<[_; 4]> = events.iter().map(|event| Arc::clone(event)).collect();
        Event::wait_all(&events)
    }

    unsafe fn clSetEventCallback(
        event: cl_event,
        trigger: i32,
        callback: Option<StatusFn>,
        user_data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live.
        let event = unsafe { borrow::<Event>(event) }?.clone();
        let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
        let (kept, user_data) = (event.clone(), Opaque::new(user_data));
        // SAFETY: the application gave this callback for this event and pointer.
        let call = move |status| unsafe { callback(handle_of(&*kept), status, user_data.get()) };
        event.on_status(trigger, Box::new(call))
    }

    unsafe fn clGetEventInfo(
        event: cl_event,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (event, reply) = unsafe { (borrow::<Event>(event)?, Reply::new(room, value, size)) };
        match query {
            CL_EVENT_COMMAND_QUEUE => reply.optional_handle(event.queue().map(|queue| &**queue)),
            CL_EVENT_CONTEXT => reply.handle(&**event.context()),
            CL_EVENT_COMMAND_TYPE => reply.value::<u32>(event.kind),
            CL_EVENT_COMMAND_EXECUTION_STATUS => reply.value::<i32>(event.status()),
            CL_EVENT_REFERENCE_COUNT => reply.reference_count(&**event),
            _ => reply.unknown(query),
        }
    }

    unsafe fn clGetEventProfilingInfo(
        event: cl_event,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (event, reply) = unsafe { (borrow::<Event>(event)?, Reply::new(room, value, size)) };
        match query {
            CL_PROFILING_COMMAND_QUEUED => reply.value::<u64>(event.times()?.queued),
            CL_PROFILING_COMMAND_SUBMIT => reply.value::<u64>(event.times()?.submitted),
            CL_PROFILING_COMMAND_START => reply.value::<u64>(event.times()?.started),
            CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => {
                reply.value::<u64>(event.times()?.ended)
            }
            _ => reply.unknown(query),
        }
    }
);
