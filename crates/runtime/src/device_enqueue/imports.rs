//! The functions of the compiler's `builtins/primitives.h` that kernels call for device-side enqueue.

use ferrule_binary::enqueue::{BlockRange, EnqueueRequest, NULL_EVENT, status};

use super::Caller;
use super::child::Child;
use super::events::Events;
use crate::Error;
use crate::device::KernelLimits;

pub fn named(name: &str) -> Option<*const ()> {
    Some(match name.strip_prefix("__ferrule_")? {
        "default_queue" => default_queue as _,
        "enqueue" => enqueue as _,
        "block_group_size" => block_group_size as _,
        "block_group_multiple" => block_group_multiple as _,
        "block_sub_group_size" => block_sub_group_size as _,
        "create_event" => create_event as _,
        "count_event" => count_event as _,
        "is_event" => is_event as _,
        "set_event" => set_event as _,
        "profile_event" => profile_event as _,
        _ => return None,
    })
}

fn with_events<R>(action: impl FnOnce(&mut Events) -> R) -> Option<R> {
    Caller::with_current(|caller| action(&mut caller.family.events.lock()))
}

fn limits(kernel: u32) -> Option<KernelLimits> {
    Caller::with_current(|caller| caller.family.blocks.kernel(kernel)?.kernel.limits().ok())?
}

extern "C" fn default_queue() -> u64 {
    Caller::with_current(|caller| caller.family.blocks.default_queue).unwrap_or(0)
}

/// # Safety
/// The request's addresses are as it describes them.
unsafe extern "C" fn enqueue(request: &EnqueueRequest) -> i32 {
    // SAFETY: the caller's promise.
    match Caller::with_current(|caller| unsafe { try_enqueue(caller, request) }) {
        Some(Ok(())) => 0,
        Some(Err(error)) => {
            tracing::warn!("a kernel could not enqueue: {error}");
            error.code()
        }
        None => status::ENQUEUE_FAILURE,
    }
}

/// # Safety
/// As for [`enqueue`].
unsafe fn try_enqueue(caller: &Caller, request: &EnqueueRequest) -> Result<(), Error> {
    /// # Safety
    /// `address` is 0, or has `count` items during the request.
    unsafe fn list<'a, T>(address: u64, count: u32) -> &'a [T] {
        if address == 0 {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(address as _, count as usize) }
    }
    if request.queue == 0 {
        return Err(Error::new(
            status::INVALID_QUEUE,
            "the queue is null; is there a default queue on the device?",
        ));
    }
    if (request.waits == 0) != (request.wait_count == 0) {
        return Err(Error::new(
            status::INVALID_EVENT_WAIT_LIST,
            "a list must be null exactly when its length is 0",
        ));
    }
    // SAFETY: the caller's promise.
    let (range, waits, literal, local_sizes) = unsafe {
        (
            list::<BlockRange>(request.range, 1).first(),
            list(request.waits, request.wait_count),
            list(request.literal, request.literal_size),
            list(request.local_sizes, request.local_count),
        )
    };
    let family = &caller.family;
    let child = match (range, family.blocks.kernel(request.kernel_index)) {
        (None, _) => Child::default(),
        (Some(range), Some(kernel)) => Child::new(family, kernel, range, literal, local_sizes)?,
        (Some(_), None) => return Err(Error::new(status::ENQUEUE_FAILURE, "that is no block")),
    };
    let id = family.events.lock().enqueue(caller.command, child, waits, request.event != 0)?;
    if request.event != 0 {
        // SAFETY: the caller's promise.
        unsafe { (request.event as *mut u64).write(id) };
    }
    Ok(())
}

extern "C" fn block_group_size(kernel: u32) -> u32 {
    limits(kernel).map_or(1, |limits| limits.max_group_size)
}

extern "C" fn block_group_multiple(kernel: u32) -> u32 {
    limits(kernel).map_or(1, |limits| limits.preferred_multiple)
}

extern "C" fn block_sub_group_size(kernel: u32) -> u32 {
    limits(kernel).map_or(1, |limits| limits.sub_group_size)
}

extern "C" fn create_event() -> u64 {
    with_events(|events| events.create_user_event().ok()).flatten().unwrap_or(NULL_EVENT)
}

extern "C" fn count_event(event: u64, change: i32) {
    with_events(|events| events.count(event, change));
}

extern "C" fn is_event(event: u64) -> i32 {
    with_events(|events| events.is_valid(event)).unwrap_or(false).into()
}

extern "C" fn set_event(event: u64, status: i32) {
    with_events(|events| events.set_user_status(event, status));
}

/// # Safety
/// `times` is global memory for two 64-bit words.
unsafe extern "C" fn profile_event(event: u64, times: u64) {
    // SAFETY: the caller's promise; global memory outlives the family.
    with_events(|events| unsafe { events.profile(event, times) });
}
