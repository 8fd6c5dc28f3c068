//! Commands that wait on the host.
//!
//! A held command is registered with one of the events that it still waits for, and is looked at again
//! when that event changes. One change can free a long chain of commands, so they are handled from a
//! work list and not by recursion.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{AfterUnlock, MOST_PRINTING, Queue, QueueState, Request};
use crate::background;
use crate::cl::*;
use crate::command::Command;
use crate::event::Event;

pub(super) const CANCELLED: i32 = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

pub(crate) struct Held {
    serial: u64,
    command: Command,
    waits: Vec<Arc<Event>>,
    /// How many of `waits` no longer hold it back.
    passed: usize,
}

impl Held {
    pub fn new(serial: u64, command: Command, waits: Vec<Arc<Event>>) -> Box<Self> {
        Box::new(Self { serial, command, waits, passed: 0 })
    }
}

/// Held events that may be able to go on.
#[derive(Default)]
#[must_use]
pub(crate) struct Woken(VecDeque<Arc<Event>>);

impl From<Arc<Event>> for Woken {
    fn from(event: Arc<Event>) -> Self {
        Self(VecDeque::from([event]))
    }
}

impl Woken {
    pub fn extend(&mut self, events: Vec<Arc<Event>>) {
        self.0.extend(events);
    }

    /// Call it with no lock held.
    pub fn advance(mut self) {
        while let Some(event) = self.0.pop_front() {
            if let (Some(queue), Some(held)) = (event.queue(), event.take_held()) {
                queue.advance(&event, held, &mut self);
            }
        }
    }
}

impl QueueState {
    /// Wakes the next command that waits for a printf buffer, if there is room for one.
    pub(super) fn admit_printer(&mut self, woken: &mut Woken) {
        if self.printing < MOST_PRINTING {
            woken.0.extend(self.waiting_to_print.pop_front());
        }
    }
}

impl Queue {
    fn advance(self: &Arc<Self>, event: &Arc<Event>, mut held: Box<Held>, woken: &mut Woken) {
        while let Some(wait) = held.waits.get(held.passed) {
            let status = wait.known_status();
            if status < CL_COMPLETE {
                let cause = wait.cause();
                let mut state = self.state.lock();
                state.held.remove(&held.serial);
                // Whoever finishes this queue must learn of another queue's failure too.
                if state.failure.is_none() && wait.queue().is_some_and(|it| !Arc::ptr_eq(it, self))
                {
                    state.failure = cause.clone();
                }
                event.set_failed(CANCELLED, cause.as_ref(), woken);
                return;
            }
            if status == CL_COMPLETE || self.can_wait_on_device(wait) {
                held.passed += 1;
                continue;
            }
            let wait = wait.clone();
            event.hold(held);
            if wait.wake_on_change(status, event) {
                wait.watch();
            } else {
                woken.0.push_front(event.clone());
            }
            return;
        }
        if held.command.resources.need_long_copy(&self.context, self.member()) {
            self.fetch_and_release(event.clone(), *held);
        } else {
            self.release(event, *held, woken);
        }
    }

    /// Copies the command's data on another thread, with the queue unlocked.
    fn fetch_and_release(self: &Arc<Self>, event: Arc<Event>, held: Held) {
        let queue = self.clone();
        background::run(Box::new(move || {
            // Submitting the command tries again, and reports a failure.
            _ = held.command.resources.bring_to(&queue.context, queue.member());
            let mut woken = Woken::default();
            queue.release(&event, held, &mut woken);
            woken.advance();
        }));
    }

    fn release(self: &Arc<Self>, event: &Arc<Event>, held: Held, woken: &mut Woken) {
        let mut state = self.state.lock();
        if !state.has_room_for(&held.command) {
            event.hold(Box::new(held));
            return state.waiting_to_print.push_back(event.clone());
        }
        state.held.remove(&held.serial);
        let waits: Vec<_> = held.waits.iter().collect();
        let mut after_unlock = AfterUnlock::default();
        if let Some(failure) = state.failure.as_ref().filter(|_| !self.is_out_of_order()) {
            event.set_failed(CANCELLED, Some(failure), woken);
        } else {
            let request = Request { waits: &waits, ..Request::default() };
            let submitted =
                self.submit(&mut state, held.command, &request, Some(event), &mut after_unlock);
            if let Err(error) = submitted {
                event.set_failed(error.code(), Some(&error), woken);
                state.record_failure(error, &mut after_unlock);
            }
        }
        state.admit_printer(woken);
        drop(state);
        // Any flush or callback that the application asked for came while the command was held.
        event.watch();
        woken.0.append(&mut after_unlock.woken.0);
        after_unlock.run(self);
    }
}
