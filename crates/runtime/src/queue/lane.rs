//! A queue's streams: putting commands on them, and retiring those that are done.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::held::CANCELLED;
use super::{Order, Queue, Request, Woken};
use crate::cl::CL_COMPLETE;
use crate::command::{Command, Resources};
use crate::device::{Stream, Submission, Submitted};
use crate::event::Event;
use crate::{Error, Result, ensure, trace};

/// A queue that is never waited for still retires commands, once in this many.
const RETIRE_PERIOD: u64 = 32;

/// A point on one of a queue's streams.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Place {
    pub(super) lane: usize,
    pub(super) point: u64,
}

/// The queue's records for one stream.
#[derive(Default)]
pub(super) struct Lane {
    last_point: u64,
    in_flight: VecDeque<InFlight>,
    /// The process generation that has a watcher for this lane, or 0.
    pub watched_in: u32,
    pub watched_until: u64,
}

impl Lane {
    /// The next point that somebody could care about. With `None` the watch has ended.
    pub fn next_to_watch(&mut self) -> Option<u64> {
        let until = self.watched_until;
        let is_notable = |record: &&InFlight| {
            record.event.is_some() || record.resources.prints() || record.point == until
        };
        let mut watched = self.in_flight.iter().take_while(|record| record.point <= until);
        let next = watched.find(is_notable).map(|record| record.point);
        if next.is_none() {
            self.watched_in = 0;
        }
        next
    }
}

struct InFlight {
    point: u64,
    /// A `cl_command_type`.
    kind: u32,
    timed: bool,
    event: Option<Arc<Event>>,
    resources: Resources,
}

/// What must wait until the queue is unlocked, because it runs the application's code or locks
/// other queues.
#[derive(Default)]
pub(super) struct Aftermath {
    pub woken: Woken,
    pub errors: Vec<Error>,
    retired: SmallVec<[InFlight; 1]>,
}

impl Aftermath {
    pub fn settle(self, queue: &Queue) {
        self.errors.iter().for_each(|error| queue.context.report(error));
        drop(self.retired);
        self.woken.advance();
    }
}

impl Order {
    pub(super) fn note(&mut self, failure: Error, aftermath: &mut Aftermath) {
        self.failure.get_or_insert_with(|| failure.clone());
        aftermath.errors.push(failure);
    }

    /// Notes a failure of a placed command, unless it only follows from one that has been noted.
    fn note_outcome(&mut self, failure: Option<Error>, aftermath: &mut Aftermath) {
        if let Some(failure) = failure.filter(|failure| failure.code() != CANCELLED) {
            self.note(failure, aftermath);
        }
    }

    /// The last unretired point of each lane that has one.
    pub(super) fn tails(&self) -> SmallVec<[Place; 4]> {
        let tail = |(lane, records): (usize, &Lane)| {
            records.in_flight.back().map(|last| Place { lane, point: last.point })
        };
        self.lanes.iter().enumerate().filter_map(tail).collect()
    }
}

impl Queue {
    pub(super) fn stream(&self, place: Place) -> &dyn Stream {
        &**self.streams[place.lane].get().expect("a lane has its stream")
    }

    /// Gives a command to the device, which can follow all of `request.waits`. Returns its place,
    /// unless it is done already.
    pub(super) fn place(
        self: &Arc<Self>,
        order: &mut Order,
        command: Command,
        request: &Request<'_>,
        event: Option<&Arc<Event>>,
        aftermath: &mut Aftermath,
    ) -> Result<Option<Place>> {
        let Command { kind, mut ops, resources, placing } = command;
        let prints = resources.prints();
        let timed = (event.is_some() && self.is_profiling()) || trace::is_on();
        // From here on the resources are dropped outside the lock, whatever happens.
        aftermath.retired.push(InFlight {
            point: 0,
            kind,
            timed,
            event: event.cloned(),
            resources,
        });
        if let Some(fault) = &order.fault {
            return Err(fault.clone());
        }

        let mut after: SmallVec<[(&Queue, Place); 4]> = SmallVec::new();
        let running = request.waits.iter().filter_map(|wait| wait.running_at());
        after.extend(running.map(|(queue, place)| (&**queue, place)));
        let has_failed = request.waits.iter().any(|wait| wait.known_status() < CL_COMPLETE);
        ensure!(!has_failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event has failed");
        let mut lane = 0;
        if self.is_out_of_order() {
            let tails = if placing.joins() { order.tails() } else { SmallVec::new() };
            after.extend(tails.into_iter().chain(order.barrier).map(|place| (&**self, place)));
            // One lane is retired in order, and so is what its commands print.
            if !prints {
                lane = self.choose_lane(order, &after);
            }
        }
        if lane == order.lanes.len() {
            let stream = self.member().open()?.create_stream()?;
            trace::name_stream(&*stream, &self.device().info().name);
            self.streams[lane].get_or_init(|| stream);
            order.lanes.push(Lane::default());
        }
        let waits = self.stream_waits(lane, &after);

        let record = aftermath.retired.last_mut().expect("pushed above");
        record.resources.bring_to(&self.context, self.member())?;
        if prints {
            record.resources.open_outputs(self.member(), &mut ops)?;
        }
        let place = Place { lane, point: order.lanes[lane].last_point + 1 };
        record.point = place.point;
        let now = if timed { self.profile_time() } else { 0 };
        let submission = Submission {
            point: place.point,
            ops: ops.as_slice(),
            waits: &waits,
            timed,
            awaited: request.blocking,
        };
        // SAFETY: a command's ops are valid while its resources live, which `record` keeps until the
        // point is retired. The queue's lock orders the points, and all waits are on this device.
        let submitted = unsafe { self.stream(place).submit(&submission) }?;
        if prints {
            order.printing += 1;
            self.is_printing.store(true, Ordering::Release);
        }
        if let Some(event) = event {
            event.set_placed(place, now, &mut aftermath.woken);
        }
        if placing.fences() {
            order.barrier = Some(place);
        }

        let records = &mut order.lanes[lane];
        records.last_point = place.point;
        let done = submitted == Submitted::Done;
        if done && !prints && records.in_flight.is_empty() {
            let failure = record.complete(self.stream(place), &mut aftermath.woken);
            order.note_outcome(failure, aftermath);
        } else {
            record.resources.note_user(self);
            records.in_flight.extend(aftermath.retired.pop());
            if done || place.point.is_multiple_of(RETIRE_PERIOD) {
                self.retire_lane(order, lane, aftermath);
            }
        }
        Ok((!done || order.fault.is_some() || order.failure.is_some()).then_some(place))
    }

    /// A lane whose last command must be followed anyway, else an idle one, a new one or the
    /// least busy.
    fn choose_lane(&self, order: &Order, after: &[(&Queue, Place)]) -> usize {
        let is_tail = |(queue, place): &&(&Queue, Place)| {
            std::ptr::eq(*queue, self) && order.lanes[place.lane].last_point == place.point
        };
        if let Some((_, tail)) = after.iter().find(is_tail) {
            return tail.lane;
        }
        let backlog = |(lane, records): (usize, &Lane)| {
            (records.last_point - self.stream(Place { lane, point: 0 }).reached(), lane)
        };
        match order.lanes.iter().enumerate().map(backlog).min() {
            Some((backlog, lane)) if backlog == 0 || order.lanes.len() == self.streams.len() => {
                lane
            }
            _ => order.lanes.len(),
        }
    }

    /// The latest unreached point of each other stream, flushed; and the points that have failed
    /// without their events showing it yet.
    fn stream_waits<'a>(
        &self,
        lane: usize,
        after: &[(&'a Queue, Place)],
    ) -> SmallVec<[(&'a dyn Stream, u64); 4]> {
        let mut waits: SmallVec<[(&dyn Stream, u64); 4]> = SmallVec::new();
        let mut failed = Vec::new();
        for &(queue, place) in after {
            let stream = queue.stream(place);
            if std::ptr::eq(queue, self) && place.lane == lane {
                continue;
            }
            if stream.reached() >= place.point {
                failed.extend(stream.has_failed(place.point).then_some((stream, place.point)));
                continue;
            }
            match waits.iter_mut().find(|wait| std::ptr::addr_eq(wait.0, stream)) {
                Some(wait) => wait.1 = wait.1.max(place.point),
                None => {
                    stream.flush();
                    waits.push((stream, place.point));
                }
            }
        }
        waits.extend(failed);
        waits
    }

    /// Returns once the command at `place` has been retired.
    pub(crate) fn wait_for(&self, place: Place) {
        if self.member().check_usable().is_ok() {
            self.flush_beside(Some(place));
            self.stream(place).wait(place.point);
        }
        self.retire();
    }

    /// A wait flushes the whole queue, but the waiter itself starts the stream that it waits for.
    pub(super) fn flush_beside(&self, awaited: Option<Place>) {
        if self.streams.get(1).is_some_and(|second| second.get().is_some()) {
            let streams = self.streams.iter().map_while(|stream| stream.get()).enumerate();
            let others =
                streams.filter(|(lane, _)| awaited.is_none_or(|place| place.lane != *lane));
            others.for_each(|(_, stream)| stream.flush());
        }
    }

    /// Starts the command at `place`, and retires it if it is done.
    pub(crate) fn poll(&self, place: Place) {
        if self.member().check_usable().is_ok() {
            self.stream(place).flush();
        }
        self.retire();
    }

    pub(super) fn retire(&self) {
        let mut aftermath = Aftermath::default();
        let mut order = self.order.lock();
        for lane in 0..order.lanes.len() {
            self.retire_lane(&mut order, lane, &mut aftermath);
        }
        drop(order);
        aftermath.settle(self);
    }

    fn retire_lane(&self, order: &mut Order, lane: usize, aftermath: &mut Aftermath) {
        if order.lanes[lane].in_flight.is_empty() {
            return;
        }
        let stream = self.stream(Place { lane, point: 0 });
        let (fault, reached) = match self.member().check_usable() {
            Ok(()) => (stream.fault(), stream.reached()),
            Err(inherited) => (Some(inherited), 0),
        };
        while let Some(record) =
            order.lanes[lane].in_flight.pop_front_if(|record| record.point <= reached)
        {
            order.note_outcome(record.complete(stream, &mut aftermath.woken), aftermath);
            // Were it kept, a barrier that failed would cancel every later command.
            order.barrier.take_if(|barrier| *barrier == Place { lane, point: record.point });
            self.let_go(order, record, aftermath);
        }
        let in_flight = &mut order.lanes[lane].in_flight;
        let Some(fault) = fault.filter(|_| !in_flight.is_empty()) else { return };
        for record in std::mem::take(in_flight) {
            if let Some(event) = &record.event {
                event.set_failed(fault.code(), Some(&fault), &mut aftermath.woken);
            }
            self.let_go(order, record, aftermath);
        }
        if order.fault.is_none() {
            aftermath.errors.push(fault.clone());
            order.fault = Some(fault);
        }
    }

    fn let_go(&self, order: &mut Order, record: InFlight, aftermath: &mut Aftermath) {
        if record.resources.prints() {
            order.printing -= 1;
            self.is_printing.store(order.printing > 0, Ordering::Release);
            order.admit_printer(&mut aftermath.woken);
        }
        aftermath.retired.push(record);
    }
}

impl InFlight {
    /// Returns the command's failure, if it had one.
    fn complete(&self, stream: &dyn Stream, woken: &mut Woken) -> Option<Error> {
        self.resources.complete();
        let times = if self.timed { stream.take_times(self.point) } else { (0, 0) };
        if trace::is_on() {
            trace::command(stream, self.kind, self.resources.kernel_name(), times);
        }
        let failure = stream.take_failure(self.point);
        match (&self.event, &failure) {
            (Some(event), None) => event.set_complete(times, woken),
            (Some(event), Some(failure)) => event.set_failed(failure.code(), Some(failure), woken),
            (None, _) => {}
        }
        failure
    }
}
