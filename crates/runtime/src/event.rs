//! Events.
//!
//! A command's event is *held* while the command waits on the host, then *submitted* at a point on
//! one of its queue's streams, and at last *finished*. A user event is never submitted.

use std::sync::Arc;

use crate::background::{self, Callbacks};
use crate::cl::*;
use crate::context::Context;
use crate::object::{Header, Kind};
use crate::queue::{Held, Queue, StreamPosition, Woken};
use crate::sync::atomic::{AtomicI32, Ordering};
use crate::sync::{Condvar, Mutex, OnceLock};
use crate::{Error, Result, bail, ensure, object, process};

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
    position: OnceLock<StreamPosition>,
    state: Mutex<State>,
    changed: Condvar,
}

object!(Event, Event, _cl_event, CL_INVALID_EVENT);

enum Owner {
    User(Arc<Context>),
    Queue(Arc<Queue>),
}

#[derive(Default)]
struct State {
    held: Option<Box<Held>>,
    /// Held events to look at again when this one changes.
    dependents: Vec<Arc<Event>>,
    callbacks: Vec<Registered>,
    /// Why the command failed, unless the application cancelled it with a user event.
    cause: Option<Error>,
    /// Whether the application has learnt of `cause` from this event.
    is_cause_reported: bool,
    has_sleepers: bool,
    times: Times,
}

struct Registered {
    trigger: i32,
    /// Whether it is the driver's own, and so must not wait behind the application's.
    is_internal: bool,
    callback: StatusCallback,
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
            position: OnceLock::new(),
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

    fn callbacks(&self) -> &Callbacks {
        match &self.owner {
            Owner::User(context) => &context.callbacks,
            Owner::Queue(queue) => &queue.callbacks,
        }
    }

    /// The status as last observed.
    pub(crate) fn known_status(&self) -> i32 {
        self.status.load(Ordering::Acquire)
    }

    /// Where the command runs, if it is submitted and not known to have finished.
    pub(crate) fn running_at(&self) -> Option<(&Arc<Queue>, StreamPosition)> {
        let position = *self.position.get().filter(|_| self.known_status() > CL_COMPLETE)?;
        Some((self.queue()?, position))
    }

    /// The status now. Asking also starts the command, so that a polling loop ends.
    pub fn status(&self) -> i32 {
        if let Some((queue, position)) = self.running_at() {
            queue.poll(position);
        }
        self.report(self.known_status())
    }

    /// Returns `status`, which the application is about to get. If that is a failure, the queue need
    /// not return it from a later call.
    #[inline]
    pub(crate) fn report(&self, status: i32) -> i32 {
        if status < CL_COMPLETE {
            let mut state = self.state.lock();
            let is_new =
                state.cause.is_some() && !std::mem::replace(&mut state.is_cause_reported, true);
            drop(state);
            self.queue().filter(|_| is_new).inspect(|queue| queue.forget_failure());
        }
        status
    }

    pub(crate) fn cause(&self) -> Option<Error> {
        self.state.lock().cause.clone()
    }

    /// Returns the final status.
    pub fn wait(&self) -> i32 {
        if self.known_status() > CL_COMPLETE && self.position.get().is_none() {
            // The application may be waiting for an earlier command before it sets the user event that
            // holds this one, so the earlier ones must start.
            self.queue().inspect(|queue| _ = queue.flush());
            process::catch_up();
            let mut state = self.state.lock();
            while self.known_status() > CL_COMPLETE && self.position.get().is_none() {
                state.has_sleepers = true;
                state = self.changed.wait(state);
            }
        }
        if let Some((queue, position)) = self.running_at() {
            queue.wait_for(position);
        }
        self.known_status()
    }

    /// `clWaitForEvents`.
    pub fn wait_all(events: &[Arc<Self>]) -> Result<()> {
        let context = events[0].context();
        let one_context = events.iter().all(|event| Arc::ptr_eq(event.context(), context));
        ensure!(one_context, CL_INVALID_CONTEXT, "the events belong to different contexts");
        for (queue, position) in events[1..].iter().filter_map(|event| event.running_at()) {
            queue.poll(position);
        }
        let worst =
            events.iter().map(|event| event.report(event.wait())).min().unwrap_or(CL_COMPLETE);
        for event in events.iter().filter(|event| event.callbacks().are_expected()) {
            // Whoever finished the event dispatches its callbacks under this lock.
            drop(event.state.lock());
            event.callbacks().let_finish();
        }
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

    /// Has `callback` called once the status has fallen to `trigger`. Never calls it itself: the
    /// caller may hold a lock that it wants, or be a callback in a chain of any length.
    pub fn on_status(self: &Arc<Self>, trigger: i32, callback: StatusCallback) -> Result<()> {
        let known = matches!(trigger, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE);
        ensure!(known, CL_INVALID_VALUE, "there are no callbacks for the status {trigger}");
        self.callbacks().expect();
        let event = self.clone();
        let callback = Box::new(move |status| callback(event.report(status)));
        self.register(Registered { trigger, is_internal: false, callback });
        Ok(())
    }

    /// Has a thread of the driver run `action` once the event has finished.
    pub(crate) fn then(&self, action: StatusCallback) {
        self.register(Registered { trigger: CL_COMPLETE, is_internal: true, callback: action });
    }

    fn register(&self, registered: Registered) {
        let mut state = self.state.lock();
        let status = self.known_status();
        if status <= registered.trigger {
            self.dispatch(registered, status);
        } else {
            state.callbacks.push(registered);
            drop(state);
            self.watch();
        }
    }

    fn dispatch(&self, Registered { trigger, is_internal, callback }: Registered, status: i32) {
        let job = Box::new(move || callback(if status < CL_COMPLETE { status } else { trigger }));
        if is_internal { background::run_brief(job) } else { self.callbacks().call(job) }
    }

    pub fn times(&self) -> Result<Times> {
        if !self.queue().is_some_and(|queue| queue.is_profiling()) || self.status() != CL_COMPLETE {
            bail!(CL_PROFILING_INFO_NOT_AVAILABLE, "the command is not profiled or not complete");
        }
        Ok(self.state.lock().times)
    }

    /// Makes sure that the end of a submitted command is noticed even if nobody asks.
    pub(crate) fn watch(&self) {
        if let Some((queue, position)) = self.running_at() {
            queue.watch(position);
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

    pub(crate) fn set_submitted(&self, position: StreamPosition, now: u64, woken: &mut Woken) {
        self.position.get_or_init(|| position);
        self.lower_status(CL_SUBMITTED, |state| state.times.submitted = now, woken);
    }

    pub(crate) fn set_complete(&self, (started, ended): (u64, u64), woken: &mut Woken) {
        let record =
            |State { times, .. }: &mut State| (times.started, times.ended) = (started, ended);
        self.lower_status(CL_COMPLETE, record, woken);
    }

    pub(crate) fn set_failed(&self, code: i32, cause: Option<&Error>, woken: &mut Woken) {
        self.lower_status(code, |state| state.cause = cause.cloned(), woken);
    }

    /// Does nothing, and says so, if the event has finished.
    fn lower_status(
        &self,
        status: i32,
        record: impl FnOnce(&mut State),
        woken: &mut Woken,
    ) -> bool {
        let mut state = self.state.lock();
        if self.known_status() <= CL_COMPLETE {
            return false;
        }
        record(&mut state);
        self.status.store(status, Ordering::Release);
        if !state.dependents.is_empty() {
            woken.extend(std::mem::take(&mut state.dependents));
        }
        if !state.callbacks.is_empty() {
            state.callbacks.sort_by_key(|registered| -registered.trigger);
            for due in state.callbacks.extract_if(.., |registered| status <= registered.trigger) {
                self.dispatch(due, status);
            }
        }
        if std::mem::take(&mut state.has_sleepers) {
            self.changed.notify_all();
        }
        true
    }
}
