//! A queue's streams: putting commands on them, and retiring those that are done.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::held::CANCELLED;
use super::{Queue, QueueState, Request, Woken};
use crate::cl::CL_COMPLETE;
use crate::command::{Command, Resources};
use crate::device::{Stream, Submission, Submitted};
use crate::event::Event;
use crate::{Error, Result, ensure, trace};

/// A queue that is never waited for still retires commands, once in this many.
const RETIRE_PERIOD: u64 = 32;

/// A point on one of a queue's streams.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct StreamPosition {
    pub(super) stream_index: usize,
    pub(super) point: u64,
}

/// The queue's records for one stream.
#[derive(Default)]
pub(super) struct StreamState {
    last_point: u64,
    in_flight: VecDeque<InFlight>,
    /// When the last timed command ended.
    latest_time: u64,
    /// The process generation that has a watcher for this stream, or 0.
    pub watched_in: u32,
    pub watched_until: u64,
}

impl StreamState {
    /// The application has released an event that only its record holds.
    #[inline]
    fn is_last_unseen(&self) -> bool {
        self.in_flight.back().is_none_or(|last| {
            let has_event = last.event.as_ref().is_some_and(|event| Arc::strong_count(event) > 1);
            !has_event && !last.resources.prints() && last.point > self.watched_until
        })
    }

    /// The next watched point that has an event or output, or is the last. With `None` the watch has
    /// ended.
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
    /// When it went to the stream, if it is timed.
    submitted: Option<u64>,
    event: Option<Arc<Event>>,
    resources: Resources,
}

/// What must wait until the queue is unlocked, because it runs the application's code or locks
/// other queues.
#[derive(Default)]
pub(super) struct AfterUnlock {
    pub woken: Woken,
    pub errors: Vec<Error>,
    retired: SmallVec<[InFlight; 1]>,
}

impl AfterUnlock {
    pub fn run(self, queue: &Queue) {
        self.errors.iter().for_each(|error| queue.context.report(error));
        drop(self.retired);
        self.woken.advance();
    }
}

impl QueueState {
    pub(super) fn record_failure(&mut self, failure: Error, after_unlock: &mut AfterUnlock) {
        self.failure.get_or_insert_with(|| failure.clone());
        after_unlock.errors.push(failure);
    }

    /// Records the failure of a submitted command, unless it only follows from a recorded one.
    fn record_outcome(&mut self, failure: Option<Error>, after_unlock: &mut AfterUnlock) {
        if let Some(failure) = failure.filter(|failure| failure.code() != CANCELLED) {
            self.record_failure(failure, after_unlock);
        }
    }

    /// The last unretired point of each stream that has one.
    pub(super) fn tails(&self) -> SmallVec<[StreamPosition; 4]> {
        let tail = |(stream_index, records): (usize, &StreamState)| {
            records.in_flight.back().map(|last| StreamPosition { stream_index, point: last.point })
        };
        self.streams.iter().enumerate().filter_map(tail).collect()
    }
}

impl Queue {
    pub(super) fn stream(&self, position: StreamPosition) -> &dyn Stream {
        self.stream_at(position.stream_index)
    }

    fn stream_at(&self, index: usize) -> &dyn Stream {
        &**self.streams[index].get().expect("a stream is made before its first point")
    }

    /// Gives a command to the device, which can itself wait for all of `request.waits`. Returns its
    /// position, unless it is done already.
    pub(super) fn submit(
        self: &Arc<Self>,
        state: &mut QueueState,
        command: Command,
        request: &Request<'_>,
        event: Option<&Arc<Event>>,
        after_unlock: &mut AfterUnlock,
    ) -> Result<Option<StreamPosition>> {
        let Command { kind, mut ops, resources, sequencing } = command;
        let prints = resources.prints();
        let timed = (event.is_some() && self.is_profiling()) || trace::is_on();
        // From here on the resources are dropped outside the lock, whatever happens.
        after_unlock.retired.push(InFlight {
            point: 0,
            kind,
            submitted: None,
            event: event.cloned(),
            resources,
        });
        if let Some(fault) = &state.fault {
            return Err(fault.clone());
        }

        let mut after: SmallVec<[(&Queue, StreamPosition); 4]> = SmallVec::new();
        let running = request.waits.iter().filter_map(|wait| wait.running_at());
        after.extend(running.map(|(queue, position)| (&**queue, position)));
        let has_failed = request.waits.iter().any(|wait| wait.known_status() < CL_COMPLETE);
        ensure!(!has_failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event has failed");
        let mut stream_index = 0;
        if self.is_out_of_order() {
            let tails = if sequencing.joins() { state.tails() } else { SmallVec::new() };
            after
                .extend(tails.into_iter().chain(state.barrier).map(|position| (&**self, position)));
            // Commands that print all take the first stream, so that their output keeps its order.
            if !prints {
                stream_index = self.choose_stream(state, &after);
            }
        }
        if stream_index == state.streams.len() {
            let stream = self.member().open()?.create_stream()?;
            trace::name_stream(&*stream, &self.device().info().name);
            self.streams[stream_index].get_or_init(|| stream);
            state.streams.push(StreamState::default());
        }
        let waits = self.stream_waits(stream_index, &after);

        let record = after_unlock.retired.last_mut().expect("pushed above");
        record.resources.bring_to(&self.context, self.member())?;
        record.resources.track_host_copies(self, kind, &mut ops);
        if prints {
            record.resources.open_outputs(self.member(), &mut ops)?;
        }
        let position =
            StreamPosition { stream_index, point: state.streams[stream_index].last_point + 1 };
        record.point = position.point;
        let now = if timed { self.profile_time() } else { 0 };
        record.submitted = timed.then_some(now);
        let submission = Submission {
            point: position.point,
            ops: ops.as_slice(),
            waits: &waits,
            timed,
            awaited: request.blocking,
            follows_unseen: state.streams[stream_index].is_last_unseen(),
        };
        // SAFETY: a command's ops are valid while its resources live, which `record` keeps until the
        // point is retired. The queue's lock orders the points, and all waits are on this device.
        let submitted = unsafe { self.stream(position).submit(&submission) };
        let submitted = submitted.inspect_err(|_| record.resources.forget_host_copies())?;
        if prints {
            state.printing += 1;
            self.is_printing.store(true, Ordering::Release);
        }
        if let Some(event) = event {
            event.set_submitted(position, now, &mut after_unlock.woken);
        }
        if sequencing.fences() {
            state.barrier = Some(position);
        }

        let records = &mut state.streams[stream_index];
        records.last_point = position.point;
        let done = submitted == Submitted::Done;
        if done && !prints && records.in_flight.is_empty() {
            let failure = record.complete(
                self.stream(position),
                &mut records.latest_time,
                &mut after_unlock.woken,
            );
            state.record_outcome(failure, after_unlock);
        } else {
            record.resources.note_user(self);
            records.in_flight.extend(after_unlock.retired.pop());
            if done || position.point.is_multiple_of(RETIRE_PERIOD) {
                self.retire_stream(state, stream_index, after_unlock);
            }
        }
        Ok((!done || state.fault.is_some() || state.failure.is_some()).then_some(position))
    }

    /// Prefers a stream whose last command the new one must wait for anyway. Otherwise it takes an
    /// idle one, then a new one, then the least busy.
    fn choose_stream(&self, state: &QueueState, after: &[(&Queue, StreamPosition)]) -> usize {
        let is_tail = |(queue, position): &&(&Queue, StreamPosition)| {
            std::ptr::eq(*queue, self)
                && state.streams[position.stream_index].last_point == position.point
        };
        if let Some((_, tail)) = after.iter().find(is_tail) {
            return tail.stream_index;
        }
        let backlog = |(index, records): (usize, &StreamState)| {
            (records.last_point - self.stream_at(index).reached(), index)
        };
        match state.streams.iter().enumerate().map(backlog).min() {
            Some((backlog, index)) if backlog == 0 || state.streams.len() == self.streams.len() => {
                index
            }
            _ => state.streams.len(),
        }
    }

    /// The latest unreached point of each other stream, flushed; and the points that have failed
    /// without their events showing it yet.
    fn stream_waits<'a>(
        &self,
        stream_index: usize,
        after: &[(&'a Queue, StreamPosition)],
    ) -> SmallVec<[(&'a dyn Stream, u64); 4]> {
        let mut waits: SmallVec<[(&dyn Stream, u64); 4]> = SmallVec::new();
        let mut failed = Vec::new();
        for &(queue, position) in after {
            let stream = queue.stream(position);
            if std::ptr::eq(queue, self) && position.stream_index == stream_index {
                continue;
            }
            if stream.reached() >= position.point {
                failed
                    .extend(stream.has_failed(position.point).then_some((stream, position.point)));
                continue;
            }
            match waits.iter_mut().find(|wait| std::ptr::addr_eq(wait.0, stream)) {
                Some(wait) => wait.1 = wait.1.max(position.point),
                None => {
                    stream.flush();
                    waits.push((stream, position.point));
                }
            }
        }
        waits.extend(failed);
        waits
    }

    /// Returns once the command at `position` has been retired.
    pub(crate) fn wait_for(&self, position: StreamPosition) {
        if self.member().check_usable().is_ok() {
            self.flush_except(Some(position));
            self.stream(position).wait(position.point);
        }
        self.retire();
    }

    /// A wait must flush the whole queue. The awaited stream is left out, since the wait starts it.
    pub(super) fn flush_except(&self, awaited: Option<StreamPosition>) {
        if self.streams.get(1).is_some_and(|second| second.get().is_some()) {
            let streams = self.streams.iter().map_while(|stream| stream.get()).enumerate();
            let others = streams.filter(|(stream_index, _)| {
                awaited.is_none_or(|position| position.stream_index != *stream_index)
            });
            others.for_each(|(_, stream)| stream.flush());
        }
    }

    /// Starts the command at `position`, and retires it if it is done.
    pub(crate) fn poll(&self, position: StreamPosition) {
        if self.member().check_usable().is_ok() {
            self.stream(position).flush();
        }
        self.retire();
    }

    pub(super) fn retire(&self) {
        let mut after_unlock = AfterUnlock::default();
        let mut state = self.state.lock();
        for stream_index in 0..state.streams.len() {
            self.retire_stream(&mut state, stream_index, &mut after_unlock);
        }
        drop(state);
        after_unlock.run(self);
    }

    fn retire_stream(
        &self,
        state: &mut QueueState,
        stream_index: usize,
        after_unlock: &mut AfterUnlock,
    ) {
        if state.streams[stream_index].in_flight.is_empty() {
            return;
        }
        let stream = self.stream_at(stream_index);
        let (fault, reached) = match self.member().check_usable() {
            Ok(()) => (stream.fault(), stream.reached()),
            Err(inherited) => (Some(inherited), 0),
        };
        while let Some(record) =
            state.streams[stream_index].in_flight.pop_front_if(|record| record.point <= reached)
        {
            let latest_time = &mut state.streams[stream_index].latest_time;
            let failure = record.complete(stream, latest_time, &mut after_unlock.woken);
            state.record_outcome(failure, after_unlock);
            // Were it kept, a barrier that failed would cancel every later command.
            state.barrier.take_if(|barrier| {
                *barrier == StreamPosition { stream_index, point: record.point }
            });
            self.release_record(state, record, after_unlock);
        }
        let in_flight = &mut state.streams[stream_index].in_flight;
        let Some(fault) = fault.filter(|_| !in_flight.is_empty()) else { return };
        for record in std::mem::take(in_flight) {
            if let Some(event) = &record.event {
                event.set_failed(fault.code(), Some(&fault), &mut after_unlock.woken);
            }
            self.release_record(state, record, after_unlock);
        }
        if state.fault.is_none() {
            after_unlock.errors.push(fault.clone());
            state.fault = Some(fault);
        }
    }

    /// The record itself is dropped after the queue is unlocked.
    fn release_record(
        &self,
        state: &mut QueueState,
        record: InFlight,
        after_unlock: &mut AfterUnlock,
    ) {
        if record.resources.prints() {
            state.printing -= 1;
            self.is_printing.store(state.printing > 0, Ordering::Release);
            state.admit_printer(&mut after_unlock.woken);
        }
        after_unlock.retired.push(record);
    }
}

impl InFlight {
    /// Returns the command's failure, if it had one.
    fn complete(
        &self,
        stream: &dyn Stream,
        latest_time: &mut u64,
        woken: &mut Woken,
    ) -> Option<Error> {
        let on_host = self.resources.complete();
        let times = self.submitted.map_or((0, 0), |submitted| {
            // A device's clock is only calibrated against the host's, but the order must hold.
            let (start, end) = stream.take_times(self.point);
            let ordered = start.max(submitted).max(*latest_time);
            *latest_time = ordered + end.saturating_sub(start);
            (ordered, *latest_time)
        });
        if trace::is_on() {
            trace::command(stream, self.kind, self.resources.traced_launch(), times);
        }
        let failure = stream.take_failure(self.point).or(on_host.err());
        match (&self.event, &failure) {
            (Some(event), None) => event.set_complete(times, woken),
            (Some(event), Some(failure)) => event.set_failed(failure.code(), Some(failure), woken),
            (None, _) => {}
        }
        failure
    }
}
