//! Events.
//!
//! A command's event is *held* while the command waits on the host, then *placed* at a point on
//! one of its queue's streams, and at last *finished*. A user event is never placed.

use std::sync::Arc;

use crate::cl::*;
use crate::context::Context;
use crate::object::{Header, Kind};
use crate::queue::{Held, Place, Queue, Woken};
use crate::sync::atomic::{AtomicI32, Ordering};
use crate::sync::{Condvar, Mutex, OnceLock};
use crate::{Result, background, bail, ensure, object};

/// Receives the status that it waited for, or the event's error.
pub type StatusCallback = Box<dyn FnOnce(i32) + Send>;

#[repr(C)]
pub struct Event {
    header: Header,
    owner: Owner,
    /// A `cl_command_type`.
    pub kind: u32,
    /// Only ever falls, and only under `state`.
    status: AtomicI32,
    place: OnceLock<Place>,
    state: Mutex<State>,
    changed: Condvar,
}

object!(Event, Event, CL_INVALID_EVENT);

enum Owner {
    User(Arc<Context>),
    Queue(Arc<Queue>),
}

#[derive(Default)]
struct State {
    held: Option<Box<Held>>,
    /// Held events to look at again when this one changes.
    dependents: Vec<Arc<Event>>,
    callbacks: Vec<(i32, StatusCallback)>,
    has_sleepers: bool,
    times: Times,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

impl Event {
    pub fn user(context: Arc<Context>) -> Arc<Self> {
        Self::new(Owner::User(context), CL_COMMAND_USER, CL_SUBMITTED, State::default())
    }

    pub(crate) fn queued(queue: Arc<Queue>, kind: u32, now: u64) -> Arc<Self> {
        let state = State { times: Times { queued: now, ..Times::default() }, ..State::default() };
        Self::new(Owner::Queue(queue), kind, CL_QUEUED, state)
    }

    fn new(owner: Owner, kind: u32, status: i32, state: State) -> Arc<Self> {
        Arc::new(Self {
            header: Header::new(Kind::Event),
            owner,
            kind,
            status: AtomicI32::new(status),
            place: OnceLock::new(),
            state: Mutex::new(state),
            changed: Condvar::default(),
        })
    }

    pub fn context(&self) -> &Arc<Context> {
        match &self.owner {
            Owner::User(context) => context,
            Owner::Queue(queue) => &queue.context,
        }
    }

    pub fn queue(&self) -> Option<&Arc<Queue>> {
        match &self.owner {
            Owner::User(_) => None,
            Owner::Queue(queue) => Some(queue),
        }
    }

    /// The status as last observed.
    pub(crate) fn known_status(&self) -> i32 {
        self.status.load(Ordering::Acquire)
    }

    /// Where the command runs, if it is placed and not known to have finished.
    pub(crate) fn running_at(&self) -> Option<(&Arc<Queue>, Place)> {
        let place = *self.place.get().filter(|_| self.known_status() > CL_COMPLETE)?;
        Some((self.queue()?, place))
    }

    /// The status now. Asking also starts the command, so that a polling loop ends.
    pub fn status(&self) -> i32 {
        if let Some((queue, place)) = self.running_at() {
            queue.poll(place);
        }
        self.known_status()
    }

    /// Returns the final status.
    pub fn wait(&self) -> i32 {
        if self.known_status() > CL_COMPLETE && self.place.get().is_none() {
            // What stands before a held command may be what the application needs to release it.
            self.queue().inspect(|queue| _ = queue.flush());
            let mut state = self.state.lock();
            while self.known_status() > CL_COMPLETE && self.place.get().is_none() {
                state.has_sleepers = true;
                state = self.changed.wait(state);
            }
        }
        if let Some((queue, place)) = self.running_at() {
            queue.wait_for(place);
        }
        self.known_status()
    }

    /// `clWaitForEvents`.
    pub fn wait_all(events: &[Arc<Self>]) -> Result<()> {
        let context = events[0].context();
        let one_context = events.iter().all(|event| Arc::ptr_eq(event.context(), context));
        ensure!(one_context, CL_INVALID_CONTEXT, "the events belong to different contexts");
        for (queue, place) in events[1..].iter().filter_map(|event| event.running_at()) {
            queue.poll(place);
        }
        let worst = events.iter().map(|event| event.wait()).min().unwrap_or(CL_COMPLETE);
        context.let_callbacks_finish();
        ensure!(
            worst == CL_COMPLETE,
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            "an event failed with {worst}"
        );
        Ok(())
    }

    pub fn set_user_status(&self, status: i32) -> Result<()> {
        ensure!(self.queue().is_none(), CL_INVALID_EVENT, "this is not a user event");
        ensure!(status <= CL_COMPLETE, CL_INVALID_VALUE, "{status} is not a final status");
        let mut woken = Woken::default();
        let changed = self.lower_status(status, |_| {}, &mut woken);
        ensure!(changed, CL_INVALID_OPERATION, "the status has been set already");
        woken.advance();
        Ok(())
    }

    /// Has `callback` called once the status has fallen to `trigger`.
    pub fn on_status(&self, trigger: i32, callback: StatusCallback) -> Result<()> {
        let known = matches!(trigger, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE);
        ensure!(known, CL_INVALID_VALUE, "there are no callbacks for the status {trigger}");
        self.context().note_callback();
        let mut state = self.state.lock();
        let status = self.known_status();
        if status <= trigger {
            drop(state);
            callback(status_for_callback(status, trigger));
        } else {
            state.callbacks.push((trigger, callback));
            drop(state);
            self.watch();
        }
        Ok(())
    }

    pub fn times(&self) -> Result<Times> {
        if !self.queue().is_some_and(|queue| queue.is_profiling()) || self.status() != CL_COMPLETE {
            bail!(CL_PROFILING_INFO_NOT_AVAILABLE, "the command is not profiled or not complete");
        }
        Ok(self.state.lock().times)
    }

    /// Makes sure that the end of a placed command is noticed even if nobody asks.
    pub(crate) fn watch(&self) {
        if let Some((queue, place)) = self.running_at() {
            queue.watch(place);
        }
    }

    pub(crate) fn hold(&self, held: Box<Held>) {
        self.state.lock().held = Some(held);
    }

    pub(crate) fn take_held(&self) -> Option<Box<Held>> {
        self.state.lock().held.take()
    }

    /// Has `dependent` woken at the next change, unless the status is no longer `seen`.
    pub(crate) fn wake_on_change(&self, seen: i32, dependent: &Arc<Event>) -> bool {
        let mut state = self.state.lock();
        let unchanged = self.known_status() == seen;
        if unchanged {
            state.dependents.push(dependent.clone());
        }
        unchanged
    }

    pub(crate) fn set_placed(&self, place: Place, now: u64, woken: &mut Woken) {
        self.place.get_or_init(|| place);
        self.lower_status(CL_SUBMITTED, |times| times.submitted = now, woken);
    }

    pub(crate) fn set_complete(&self, (started, ended): (u64, u64), woken: &mut Woken) {
        // A device's clock is only calibrated against the host's, but the order must hold.
        let record = |times: &mut Times| {
            times.started = started.max(times.submitted);
            times.ended = times.started + ended.saturating_sub(started);
        };
        self.lower_status(CL_COMPLETE, record, woken);
    }

    pub(crate) fn set_failed(&self, code: i32, woken: &mut Woken) {
        self.lower_status(code, |_| {}, woken);
    }

    /// Does nothing, and says so, if the event has finished.
    fn lower_status(
        &self,
        status: i32,
        record: impl FnOnce(&mut Times),
        woken: &mut Woken,
    ) -> bool {
        let mut state = self.state.lock();
        if self.known_status() <= CL_COMPLETE {
            return false;
        }
        record(&mut state.times);
        self.status.store(status, Ordering::Release);
        if !state.dependents.is_empty() {
            woken.extend(std::mem::take(&mut state.dependents));
        }
        if !state.callbacks.is_empty() {
            state.callbacks.sort_by_key(|(trigger, _)| -trigger);
            for (trigger, callback) in state.callbacks.extract_if(.., |due| status <= due.0) {
                let status = status_for_callback(status, trigger);
                background::call_back(Box::new(move || callback(status)));
            }
        }
        if std::mem::take(&mut state.has_sleepers) {
            self.changed.notify_all();
        }
        true
    }
}

fn status_for_callback(status: i32, trigger: i32) -> i32 {
    if status < CL_COMPLETE { status } else { trigger }
}
