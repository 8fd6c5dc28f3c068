//! The commands and user events of one family, and the order in which the commands may run.

use std::collections::HashMap;

use ferrule_binary::enqueue::status;

use super::child::Child;
use super::queues::{MAX_EVENTS, MAX_SIZE};
use crate::Error;
use crate::cl::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST};

/// What a kernel holds as a `clk_event_t`. None is used twice in a family.
pub type Id = u64;

pub struct Events {
    /// Those that are unfinished or have references.
    live: HashMap<Id, Event>,
    last: Id,
    /// The last runs first. Going deep before going wide keeps few commands waiting.
    ready: Vec<Id>,
    /// Those that became ready while the current command ran, in order.
    new: Vec<Id>,
    referenced: u32,
    queued_bytes: usize,
}

#[derive(Default)]
struct Event {
    /// `None` until it has finished.
    status: Option<i32>,
    /// The worst status among those that it waits for and its children.
    outcome: i32,
    references: u32,
    /// `None` for a user event, and for the first command.
    parent: Option<Id>,
    child: Option<Child>,
    /// The unfinished events that it waits for.
    unmet: u32,
    dependents: Vec<Id>,
    /// Its unfinished children, and one more until it has run itself.
    open: u32,
    /// When it started, ended and was complete.
    times: [u64; 3],
    /// Where kernels want those times.
    profiles: Vec<u64>,
}

impl Events {
    pub const FIRST: Id = 1;

    pub fn new() -> Self {
        let live =
            HashMap::from([(Self::FIRST, Event { references: 1, open: 1, ..Event::default() })]);
        Self {
            live,
            last: Self::FIRST,
            ready: Vec::new(),
            new: Vec::new(),
            referenced: 0,
            queued_bytes: 0,
        }
    }

    /// One that kernels may name.
    fn named(&mut self, id: Id) -> Option<&mut Event> {
        self.live.get_mut(&id).filter(|event| event.references > 0 && id != Self::FIRST)
    }

    fn unfinished(&mut self, id: Id) -> &mut Event {
        self.live.get_mut(&id).expect("an event lives until it has finished")
    }

    pub fn is_valid(&mut self, id: Id) -> bool {
        self.named(id).is_some()
    }

    pub fn status(&self, id: Id) -> Option<i32> {
        self.live.get(&id)?.status
    }

    fn add(&mut self, event: Event) -> Result<Id, Error> {
        if event.references > 0 && self.referenced == MAX_EVENTS {
            return Err(Error::new(
                status::EVENT_ALLOCATION_FAILURE,
                "too many events are not released",
            ));
        }
        self.referenced += event.references;
        self.last += 1;
        self.live.insert(self.last, event);
        Ok(self.last)
    }

    pub fn create_user_event(&mut self) -> Result<Id, Error> {
        self.add(Event { references: 1, ..Event::default() })
    }

    pub fn enqueue(
        &mut self,
        parent: Id,
        child: Child,
        waits: &[Id],
        is_named: bool,
    ) -> Result<Id, Error> {
        if !waits.iter().all(|&wait| self.is_valid(wait)) {
            return Err(Error::new(status::INVALID_EVENT_WAIT_LIST, "an event is not valid"));
        }
        let bytes = child.bytes();
        if self.queued_bytes + bytes > MAX_SIZE as usize {
            return Err(Error::new(status::DEVICE_QUEUE_FULL, "the queue is full"));
        }
        let (references, child) = (is_named.into(), Some(child));
        let id = self.add(Event {
            references,
            parent: Some(parent),
            child,
            open: 1,
            unmet: 1,
            ..Event::default()
        })?;
        self.queued_bytes += bytes;
        self.unfinished(parent).open += 1;
        for &wait in waits {
            self.unfinished(id).unmet += 1;
            match self.status(wait) {
                Some(status) => self.meet(id, status),
                None => self.unfinished(wait).dependents.push(id),
            }
        }
        self.meet(id, CL_COMPLETE);
        Ok(id)
    }

    fn meet(&mut self, id: Id, status: i32) {
        let event = self.unfinished(id);
        if status < CL_COMPLETE {
            event.outcome = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        }
        event.unmet -= 1;
        if event.unmet == 0 {
            self.new.push(id);
        }
    }

    /// A command that was cancelled comes without its launches.
    pub fn next_ready(&mut self) -> Option<(Id, Child)> {
        self.ready.extend(self.new.drain(..).rev());
        let id = self.ready.pop()?;
        let event = self.unfinished(id);
        let (child, is_cancelled) = (event.child.take()?, event.outcome < CL_COMPLETE);
        self.queued_bytes -= child.bytes();
        Some((id, if is_cancelled { Child::default() } else { child }))
    }

    /// Notes that a command has run. It finishes with its last child, and so may its ancestors.
    pub fn end(&mut self, id: Id, started: u64, now: u64) {
        self.unfinished(id).times = [started, now, now];
        let (mut next, mut status) = (Some(id), CL_COMPLETE);
        while let Some(id) = next {
            let event = self.unfinished(id);
            event.open -= 1;
            event.outcome = event.outcome.min(status);
            if event.open > 0 {
                return;
            }
            (event.times[2], status, next) = (now, event.outcome, event.parent);
            self.finish(id, status);
        }
    }

    fn finish(&mut self, id: Id, status: i32) {
        let event = self.unfinished(id);
        event.status = Some(status);
        event.write_profiles();
        let dependents = std::mem::take(&mut event.dependents);
        if event.references == 0 {
            self.live.remove(&id);
        }
        dependents.into_iter().for_each(|dependent| self.meet(dependent, status));
    }

    pub fn set_user_status(&mut self, id: Id, status: i32) {
        let is_open = |event: &mut Event| event.parent.is_none() && event.status.is_none();
        if status <= CL_COMPLETE && self.named(id).is_some_and(is_open) {
            self.finish(id, status);
        }
    }

    pub fn count(&mut self, id: Id, change: i32) {
        let Some(event) = self.named(id) else { return };
        event.references = event.references.saturating_add_signed(change);
        if event.references == 0 {
            // Nothing can set a user event any more.
            if event.status.is_some() || event.parent.is_none() {
                self.live.remove(&id);
            }
            self.referenced -= 1;
        }
    }

    /// # Safety
    /// Two 64-bit words at `address` are writable for as long as the family runs.
    pub unsafe fn profile(&mut self, id: Id, address: u64) {
        if let Some(event) = self.named(id).filter(|_| address != 0) {
            event.profiles.push(address);
            event.write_profiles();
        }
    }
}

impl Event {
    fn write_profiles(&mut self) {
        let [started, ended, complete] = self.times;
        for address in self.profiles.extract_if(.., |_| self.status.is_some()) {
            let times = [ended, complete].map(|time| time.saturating_sub(started));
            // SAFETY: promised to `Events::profile`.
            unsafe { (address as *mut [u64; 2]).write_unaligned(times) };
        }
    }
}
