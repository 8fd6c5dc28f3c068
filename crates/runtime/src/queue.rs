//! Command queues.
//!
//! A command whose dependencies the device can wait for itself goes straight to a stream, on the
//! caller's thread. One that needs a user event, another device, much data from elsewhere or a held
//! command is held on the host (see `held`). A queue has one stream, or several if it is out of
//! order (see `streams`).
//!
//! A command that fails after its call has returned cancels those behind it. The queue keeps the
//! failure until the application has learnt of it: from a failed event, or else as the result of
//! the next call that enqueues or finishes.
//!
//! Locks are taken in this order: one queue's `state`, one store's validity, one event's state.
//! No function of the application runs under any of them.

mod held;
mod sequencing;
mod streams;
mod watch;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use smallvec::SmallVec;

pub(crate) use self::held::{Held, Woken};
pub(crate) use self::sequencing::Sequencing;
pub(crate) use self::streams::StreamPosition;
use self::streams::{AfterUnlock, StreamState};
use crate::background::Callbacks;
use crate::cl::*;
use crate::command::Command;
use crate::context::{Context, Member};
use crate::device::Stream;
use crate::event::Event;
use crate::object::{Header, Kind};
use crate::platform::LogicalDevice;
use crate::sync::{Mutex, OnceLock};
use crate::{Error, Result, ensure, object};

pub const SUPPORTED_PROPERTIES: u64 =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

/// Each printing command on a stream has a printf buffer, so further ones are held.
const MOST_PRINTING: usize = 4;

#[repr(C)]
pub struct Queue {
    header: Header,
    /// Each is made for the first command that needs it.
    streams: Box<[OnceLock<Box<dyn Stream>>]>,
    state: Mutex<QueueState>,
    /// Whether [`QueueState::printing`] is above zero.
    is_printing: AtomicBool,
    pub(crate) callbacks: Callbacks,
    pub context: Arc<Context>,
    member: usize,
    properties: AtomicU64,
    /// As the application gave it: empty, or with the closing zero.
    pub property_list: Vec<u64>,
    /// `CL_QUEUE_SIZE`, if this is a queue for kernels and not for the host.
    pub size_on_device: Option<u32>,
}

object!(Queue, Queue, _cl_command_queue, CL_INVALID_COMMAND_QUEUE);

/// What a queue knows about its unfinished commands.
#[derive(Default)]
struct QueueState {
    /// One for each stream made so far.
    streams: Vec<StreamState>,
    /// The held commands, by serial number.
    held: BTreeMap<u64, Arc<Event>>,
    last_serial: u64,
    /// The newest held command that waits for all before it.
    held_join: u64,
    /// The newest held barrier of an out-of-order queue.
    held_barrier: u64,
    /// Its newest submitted one.
    barrier: Option<StreamPosition>,
    /// Why no command can run any more.
    fault: Option<Error>,
    /// A command's failure that the application has not learnt of.
    failure: Option<Error>,
    /// The submitted commands whose output the host has yet to print.
    printing: usize,
    /// Held commands that lack only a printf buffer.
    waiting_to_print: VecDeque<Arc<Event>>,
}

impl QueueState {
    fn has_room_for(&self, command: &Command) -> bool {
        self.printing < MOST_PRINTING || !command.resources.prints()
    }
}

/// What the caller of [`Queue::enqueue`] asks for beside the command itself.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub waits: &'a [&'a Arc<Event>],
    pub blocking: bool,
    pub wants_event: bool,
}

impl Queue {
    pub fn new(
        context: &Arc<Context>,
        device: &LogicalDevice,
        properties: u64,
        property_list: Vec<u64>,
    ) -> Result<Arc<Self>> {
        let member = context.member(device)?;
        check_properties(properties)?;
        Ok(Self::create(context, member, properties, property_list, None))
    }

    pub(crate) fn create(
        context: &Arc<Context>,
        member: &Member,
        properties: u64,
        property_list: Vec<u64>,
        size_on_device: Option<u32>,
    ) -> Arc<Self> {
        let streams = member.device.info().concurrent_streams.max(1);
        let queue = Arc::new(Self {
            header: Header::new(Kind::Queue),
            streams: (0..streams).map(|_| OnceLock::new()).collect(),
            state: Mutex::default(),
            is_printing: AtomicBool::new(false),
            callbacks: Callbacks::default(),
            context: context.clone(),
            member: member.index,
            properties: AtomicU64::new(properties),
            property_list,
            size_on_device,
        });
        context.add_queue(&queue);
        queue
    }

    pub fn member(&self) -> &Member {
        &self.context.members()[self.member]
    }

    pub fn device(&self) -> &Arc<LogicalDevice> {
        &self.member().device
    }

    pub fn properties(&self) -> u64 {
        self.properties.load(Ordering::Relaxed)
    }

    /// OpenCL 1.0's `clSetCommandQueueProperty`. Returns the properties before.
    pub fn set_properties(&self, properties: u64, enable: bool) -> Result<u64> {
        check_properties(properties)?;
        if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            self.finish()?;
        }
        Ok(match enable {
            true => self.properties.fetch_or(properties, Ordering::Relaxed),
            false => self.properties.fetch_and(!properties, Ordering::Relaxed),
        })
    }

    pub fn is_profiling(&self) -> bool {
        self.properties() & CL_QUEUE_PROFILING_ENABLE != 0
    }

    pub(crate) fn is_out_of_order(&self) -> bool {
        self.properties() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0
    }

    /// The time for an event's profile, if it has one.
    fn profile_time(&self) -> u64 {
        if self.is_profiling() { self.device().now().unwrap_or(0) } else { 0 }
    }

    pub fn check_context(&self, context: &Arc<Context>, what: &str) -> Result<()> {
        let same = Arc::ptr_eq(context, &self.context);
        ensure!(same, CL_INVALID_CONTEXT, "the {what} and the queue belong to different contexts");
        Ok(())
    }

    /// Returns an event if one was wanted.
    pub fn enqueue(
        self: &Arc<Self>,
        command: Command,
        request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        for wait in request.waits {
            self.check_context(wait.context(), "event")?;
        }
        self.member().check_usable()?;
        let new_event = || Event::queued(self.clone(), command.kind, self.profile_time());
        let event = request.wants_event.then(new_event);
        let ready = request.waits.iter().all(|wait| self.can_wait_on_device(wait))
            && (request.blocking
                || !command.resources.need_long_copy(&self.context, self.member()));
        let mut state = self.state.lock();
        if let Some(failure) = state.failure.take() {
            return Err(failure);
        }
        let earlier = self.held_predecessors(&state, command.sequencing);

        if ready && earlier.is_empty() && state.has_room_for(&command) {
            let prints = command.resources.prints();
            let mut after_unlock = AfterUnlock::default();
            let submitted =
                self.submit(&mut state, command, &request, event.as_ref(), &mut after_unlock);
            drop(state);
            after_unlock.run(self);
            match submitted? {
                Some(position) if request.blocking => {
                    self.wait_for(position);
                    self.check_health()?;
                    // Another thread may have been told the reason.
                    let failed = self.stream(position).has_failed(position.point);
                    ensure!(!failed, CL_OUT_OF_RESOURCES, "the command was terminated");
                }
                Some(position) if prints => self.watch(position),
                None if request.blocking => self.flush_except(None),
                _ => {}
            }
            return Ok(event);
        }

        let event = event.unwrap_or_else(new_event);
        state.last_serial += 1;
        let serial = state.last_serial;
        state.held.insert(serial, event.clone());
        match command.sequencing {
            Sequencing::Free => {}
            Sequencing::Join => state.held_join = serial,
            Sequencing::Fence => state.held_barrier = serial,
            Sequencing::JoinAndFence => (state.held_join, state.held_barrier) = (serial, serial),
        }
        drop(state);
        let waits = earlier.into_iter().chain(request.waits.iter().map(|&wait| wait.clone()));
        event.hold(Held::new(serial, command, waits.collect()));
        Woken::from(event.clone()).advance();
        if request.blocking {
            match event.report(event.wait()) {
                CL_COMPLETE => {}
                status => {
                    let cancelled = || Error::new(status, "the command was terminated");
                    return Err(event.cause().unwrap_or_else(cancelled));
                }
            }
        }
        Ok(request.wants_event.then_some(event))
    }

    /// Whether a command that waits for `event` can go to the device now.
    fn can_wait_on_device(&self, event: &Event) -> bool {
        match event.running_at() {
            // Output keeps its order only if the host has printed it before others go on.
            Some((queue, _)) if queue.is_printing.load(Ordering::Acquire) => {
                std::ptr::eq(&**queue, self) && !self.is_out_of_order()
            }
            Some((queue, _)) => queue.member == self.member,
            None => event.known_status() == CL_COMPLETE,
        }
    }

    /// The held commands that a new one must follow although it does not name them.
    fn held_predecessors(
        &self,
        state: &QueueState,
        sequencing: Sequencing,
    ) -> SmallVec<[Arc<Event>; 1]> {
        let held = &state.held;
        if held.is_empty() {
            SmallVec::new()
        } else if !self.is_out_of_order() {
            held.values().next_back().cloned().into_iter().collect()
        } else if sequencing.joins() {
            let since = if held.contains_key(&state.held_join) { state.held_join } else { 0 };
            held.range(since..).map(|(_, event)| event.clone()).collect()
        } else {
            held.get(&state.held_barrier).cloned().into_iter().collect()
        }
    }

    pub fn flush(&self) -> Result<()> {
        self.member().check_usable()?;
        self.streams.iter().map_while(OnceLock::get).for_each(|stream| stream.flush());
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        self.member().check_usable()?;
        let mut state = self.state.lock();
        if !state.held.is_empty() {
            let held: Vec<_> = state.held.values().cloned().collect();
            drop(state);
            for event in held.into_iter().rev() {
                event.wait();
            }
            state = self.state.lock();
        }
        let (tails, healthy) = (state.tails(), state.fault.is_none() && state.failure.is_none());
        drop(state);
        tails.iter().for_each(|&tail| self.wait_for(tail));
        self.callbacks.let_finish();
        if healthy && tails.is_empty() { Ok(()) } else { self.check_health() }
    }

    fn check_health(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.fault.clone().or(state.failure.take()).map_or(Ok(()), Err)
    }

    pub(crate) fn forget_failure(&self) {
        self.state.lock().failure = None;
    }

    /// Once the application has no reference, it will not wait for the queue either.
    pub fn watch_if_released(self: &Arc<Self>) {
        if self.header.reference_count() == 0 {
            self.watch_all();
        }
    }

    /// Has everything submitted so far finish, and let go of its objects, without further calls.
    pub(crate) fn watch_all(self: &Arc<Self>) {
        self.retire();
        let tails = self.state.lock().tails();
        tails.into_iter().for_each(|tail| self.watch(tail));
    }
}

fn check_properties(properties: u64) -> Result<()> {
    let known = properties & !SUPPORTED_PROPERTIES == 0;
    ensure!(
        known,
        CL_INVALID_VALUE,
        "{properties:#x} are not the properties of a queue on the host"
    );
    Ok(())
}
