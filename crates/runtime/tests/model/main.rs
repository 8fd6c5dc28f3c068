//! Checks the synchronisation of queues and events with loom, on their real source files.

// Only a part of those files is exercised here.
#![allow(dead_code)]

#[path = "../../src"]
mod real {
    pub mod event;
    pub mod queue;
}
mod locks;
mod world;

use std::sync::Arc;

use ferrule_runtime::{Error, Result, bail, cl, device, ensure, object, process, trace};
use loom::thread::spawn;

use crate::cl::*;
use crate::event::Event;
use crate::locks::explore;
use crate::queue::{Queue, Request, Sequencing};
use crate::real::{event, queue};
use crate::world::{Command, Context};
use crate::{
    locks as sync, world as background, world as command, world as context, world as platform,
};

fn queue_on(context: &Arc<Context>, device: usize, properties: u64) -> Arc<Queue> {
    Queue::new(context, &context.members()[device].device, properties, Vec::new()).unwrap()
}

fn enqueue(
    queue: &Arc<Queue>,
    name: char,
    sequencing: Sequencing,
    waits: &[&Arc<Event>],
) -> Arc<Event> {
    let request = Request { waits, blocking: false, wants_event: true };
    queue.enqueue(Command::named(name, sequencing), request).unwrap().unwrap()
}

/// A user event that another thread sets.
fn gate(context: &Arc<Context>, status: i32) -> Arc<Event> {
    let gate = Event::user(context.clone());
    let shared = gate.clone();
    spawn(move || shared.set_user_status(status).unwrap());
    gate
}

#[test]
fn no_command_overtakes_a_held_one_while_its_gate_opens() {
    explore(2, || {
        let context = Context::with_two_devices();
        let queue = queue_on(&context, 0, 0);
        enqueue(&queue, 'a', Sequencing::Free, &[&gate(&context, CL_COMPLETE)]);
        let last = enqueue(&queue, 'b', Sequencing::Free, &[]);
        queue.finish().unwrap();
        assert_eq!((context.submitted().as_str(), last.known_status()), ("ab", CL_COMPLETE));
    });
}

#[test]
fn no_command_overtakes_one_whose_data_is_being_fetched() {
    explore(2, || {
        let context = Context::with_two_devices();
        let queue = queue_on(&context, 0, 0);
        enqueue(&queue, 'A', Sequencing::Free, &[]);
        enqueue(&queue, 'b', Sequencing::Free, &[]);
        queue.finish().unwrap();
        assert_eq!(context.submitted(), "Ab");
    });
}

#[test]
fn a_failure_reaches_every_dependent_whenever_it_comes() {
    explore(3, || {
        let context = Context::with_two_devices();
        let first =
            enqueue(&queue_on(&context, 0, 0), 'a', Sequencing::Free, &[&gate(&context, -1)]);
        let second = enqueue(&queue_on(&context, 0, 0), 'b', Sequencing::Free, &[&first]);
        assert!(second.wait() < 0);
        assert_eq!(context.submitted(), "");
    });
}

#[test]
fn a_command_on_another_device_starts_once_its_dependency_is_complete() {
    explore(2, || {
        let context = Context::with_two_devices();
        let first = enqueue(&queue_on(&context, 0, 0), 'a', Sequencing::Free, &[]);
        let second = enqueue(&queue_on(&context, 1, 0), 'b', Sequencing::Free, &[&first]);
        assert_eq!((second.wait(), first.known_status()), (CL_COMPLETE, CL_COMPLETE));
    });
}

#[test]
fn a_held_barrier_holds_back_later_commands_of_an_out_of_order_queue() {
    explore(2, || {
        let context = Context::with_two_devices();
        let queue = queue_on(&context, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        enqueue(&queue, '|', Sequencing::Fence, &[&gate(&context, CL_COMPLETE)]);
        assert_eq!(enqueue(&queue, 'b', Sequencing::Free, &[]).wait(), CL_COMPLETE);
        assert_eq!(context.submitted(), "|b");
    });
}

#[test]
fn a_callback_runs_once_whoever_notices_the_end() {
    explore(3, || {
        let context = Context::with_two_devices();
        let event = enqueue(&queue_on(&context, 0, 0), 'a', Sequencing::Free, &[]);
        let waited = event.clone();
        spawn(move || waited.wait());
        let (sender, receiver) = loom::sync::mpsc::channel();
        event.on_status(CL_COMPLETE, Box::new(move |status| sender.send(status).unwrap())).unwrap();
        assert_eq!(receiver.recv(), Ok(CL_COMPLETE));
    });
}
