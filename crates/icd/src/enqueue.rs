//! The arguments that every `clEnqueue*` function shares.

use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::Command;
use ferrule_runtime::event::Event;
use ferrule_runtime::queue::{Queue, Request};
use ferrule_runtime::{Error, Result};
use smallvec::SmallVec;

use crate::decode::{Out, list};
use crate::handle::{Borrowed, borrow, publish};

pub type Events = SmallVec<[Borrowed<Event>; 4]>;

pub struct Enqueue {
    pub queue: Borrowed<Queue>,
    waits: Events,
    event: Out<cl_event>,
    blocking: bool,
}

impl Enqueue {
    /// # Safety
    /// The handles are null or live, `waits` is null or has `count`, `event` is null or writable.
    #[inline]
    pub unsafe fn decode(
        queue: cl_command_queue,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<Self> {
        let in_list = |error: Error| error.recoded(CL_INVALID_EVENT, CL_INVALID_EVENT_WAIT_LIST);
        // SAFETY: the caller's promise.
        unsafe {
            let queue = host_queue(queue)?;
            let waits =
                borrow_events(list(waits, count, CL_INVALID_EVENT_WAIT_LIST)?).map_err(in_list)?;
            Ok(Self { queue, waits, event: Out::new(event), blocking: false })
        }
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != CL_FALSE, ..self }
    }

    #[inline]
    pub fn submit(self, command: Command) -> Result<()> {
        self.with(|queue, request| queue.enqueue(command, request))
    }

    /// Enqueues what `make` returns for the queue.
    #[inline]
    pub fn command(self, make: impl FnOnce(&Arc<Queue>) -> Result<Command>) -> Result<()> {
        self.with(|queue, request| queue.enqueue(make(queue)?, request))
    }

    #[inline]
    pub fn with(
        self,
        enqueue: impl FnOnce(&Arc<Queue>, Request<'_>) -> Result<Option<Arc<Event>>>,
    ) -> Result<()> {
        let waits: SmallVec<[&Arc<Event>; 4]> = self.waits.iter().map(|wait| &**wait).collect();
        let request =
            Request { waits: &waits, blocking: self.blocking, wants_event: self.event.is_wanted() };
        if let Some(event) = enqueue(&self.queue, request)? {
            self.event.fill(publish(event));
        }
        Ok(())
    }
}

/// # Safety
/// The handles are null or live.
#[inline]
pub unsafe fn borrow_events(handles: &[cl_event]) -> Result<Events> {
    let mut events = Events::new();
    for &handle in handles {
        // SAFETY: the caller's promise.
        events.push(unsafe { borrow(handle) }?);
    }
    Ok(events)
}

/// # Safety
/// The handle is null or live.
#[inline]
pub unsafe fn host_queue(queue: cl_command_queue) -> Result<Borrowed<Queue>> {
    // SAFETY: the caller's promise.
    let queue = unsafe { borrow::<Queue>(queue) }?;
    queue.check_on_host()?;
    Ok(queue)
}
