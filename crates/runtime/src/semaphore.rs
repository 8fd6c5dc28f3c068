//! Binary semaphores, made of events.
//!
//! A signal is a marker. A wait is a marker that shows when its turn has come, and then another that waits
//! for a user event, its *gate*. The host pairs them as they happen, since commands on different queues need
//! not run in the order in which they were enqueued.

use std::sync::Arc;

use crate::cl::*;
use crate::command::Command;
use crate::context::Context;
use crate::event::Event;
use crate::object::{Header, Kind};
use crate::platform::LogicalDevice;
use crate::queue::{Queue, Request};
use crate::sync::Mutex;
use crate::{Result, ensure, object};

#[repr(C)]
pub struct Semaphore {
    header: Header,
    pub context: Arc<Context>,
    pub device: Arc<LogicalDevice>,
    /// As the application gave them, with the closing zero.
    pub properties: Vec<u64>,
    state: Mutex<State>,
}

object!(Semaphore, Semaphore, _cl_semaphore_khr, CL_INVALID_SEMAPHORE_KHR);

#[derive(Default)]
struct State {
    /// The final status of a signal that no wait has taken. A failure passes on to that wait.
    signal: Option<i32>,
    /// Those that have not been seen to finish.
    signals: Vec<Arc<Event>>,
    waits: Vec<Wait>,
}

struct Wait {
    turn: Arc<Event>,
    gate: Arc<Event>,
}

impl Semaphore {
    /// `device` may be left out where the context has only one.
    pub fn new(
        context: &Arc<Context>,
        device: Option<&LogicalDevice>,
        properties: Vec<u64>,
    ) -> Result<Arc<Self>> {
        let members = context.members();
        ensure!(
            device.is_some() || members.len() == 1,
            CL_INVALID_PROPERTY,
            "the context has several devices, and none is named"
        );
        let device =
            device.map_or(Ok(&members[0]), |device| context.member(device))?.device.clone();
        let (header, context) = (Header::new(Kind::Semaphore), context.clone());
        Ok(Arc::new(Self { header, context, device, properties, state: Mutex::default() }))
    }

    pub fn is_signalled(&self) -> bool {
        let state = self.state.lock();
        let turns = state.waits.iter().map(|wait| &wait.turn);
        let pending: Vec<_> = state.signals.iter().chain(turns).cloned().collect();
        drop(state);
        pending.iter().for_each(|event| _ = event.status());
        self.settle();
        self.state.lock().signal == Some(CL_COMPLETE)
    }

    fn settle_after(self: &Arc<Self>, event: &Event) {
        let semaphore = self.clone();
        event.then(Box::new(move |_| semaphore.settle()));
    }

    /// Opens the gate of each wait whose turn has come, for as long as there are signals.
    fn settle(&self) {
        let has_finished = |event: &Event| event.known_status() <= CL_COMPLETE;
        let (mut opened, mut taken) = (Vec::new(), Vec::new());
        let mut state = self.state.lock();
        // A wait that was cancelled takes no signal.
        let cancelled = state.waits.extract_if(.., |wait| wait.turn.known_status() < CL_COMPLETE);
        opened.extend(cancelled.map(|wait| (wait, CL_COMPLETE)));
        loop {
            let due = state.waits.iter().position(|wait| has_finished(&wait.turn));
            if let Some((status, index)) = state.signal.zip(due) {
                opened.push((state.waits.remove(index), status));
                state.signal = None;
            } else if let Some(index) = state.signals.iter().position(|signal| has_finished(signal))
            {
                state.signal = Some(state.signals[index].known_status());
                taken.push(state.signals.remove(index));
            } else {
                break;
            }
        }
        // The last reference to an event may end its context, which runs the application's code.
        drop(state);
        opened.into_iter().for_each(|(wait, status)| _ = wait.gate.set_user_status(status));
    }
}

impl Queue {
    pub fn signal(
        self: &Arc<Self>,
        semaphores: &[Arc<Semaphore>],
        request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        let signal = self.mark_for(semaphores, CL_COMMAND_SEMAPHORE_SIGNAL_KHR, request)?;
        for semaphore in semaphores {
            semaphore.state.lock().signals.push(signal.clone());
            semaphore.settle_after(&signal);
        }
        Ok(request.wants_event.then_some(signal))
    }

    pub fn await_signal(
        self: &Arc<Self>,
        semaphores: &[Arc<Semaphore>],
        request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        let turn = self.mark_for(semaphores, CL_COMMAND_MARKER, request)?;
        let mut waits = vec![turn.clone()];
        for semaphore in semaphores {
            let gate = Event::user(self.context.clone());
            semaphore.state.lock().waits.push(Wait { turn: turn.clone(), gate: gate.clone() });
            semaphore.settle();
            semaphore.settle_after(&turn);
            waits.push(gate);
        }
        let waits: Vec<_> = waits.iter().collect();
        self.enqueue(
            Command::new(CL_COMMAND_SEMAPHORE_WAIT_KHR),
            Request { waits: &waits, ..request },
        )
    }

    fn mark_for(
        self: &Arc<Self>,
        semaphores: &[Arc<Semaphore>],
        kind: u32,
        request: Request<'_>,
    ) -> Result<Arc<Event>> {
        for semaphore in semaphores {
            self.check_context(&semaphore.context, "semaphore")?;
            let is_own = Arc::ptr_eq(&semaphore.device, self.device());
            ensure!(is_own, CL_INVALID_COMMAND_QUEUE, "the semaphore belongs to another device");
        }
        let has_failed = request.waits.iter().any(|wait| wait.known_status() < CL_COMPLETE);
        ensure!(!has_failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event has failed");
        let event = self.enqueue(Command::new(kind), Request { wants_event: true, ..request })?;
        Ok(event.expect("an event was wanted"))
    }
}
