//! A stream's points in a CUDA queue: which are held back, which libcuda has, and which are reached.
//!
//! An event takes almost as long as a launch. So the last point has none, since it is reached when the queue
//! is idle. It gets one when more work follows, if anything can tell when it ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ferrule_runtime::device::Op;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Error, Result};

use super::batch::Batch;
use super::beacon::Beacon;
use super::call::Status;
use super::clock::Anchor;
use super::context::Current;
use super::memory::Buffer;
use super::queue::{Event, Queue};
use super::session::{Session, Work};
use crate::common::encoder::{self, Urgency};
use crate::common::flusher::Flusher;

/// After so many points without an event comes one, so that a busy queue's resources are freed.
const EVENT_PERIOD: u64 = 128;

/// A longer pause between two commands ends a burst.
const LONGEST_PAUSE: Duration = Duration::from_micros(4);

/// Work that was given less than this ago has not ended, so libcuda need not be asked.
const LEAST_LATENCY: Duration = Duration::from_micros(2);

pub type Point<'a> = encoder::Point<'a, Arc<Timeline>>;

pub struct Timeline {
    encoded: AtomicU64,
    reached: AtomicU64,
    pending: Mutex<Pending>,
    /// The start and the end of each timed point that is reached.
    times: Mutex<VecDeque<(u64, [u64; 2])>>,
    pub failure: OnceLock<Error>,
    queue: Queue,
    beacon: Beacon,
    pub session: Arc<Session>,
}

/// The points after `reached`, up to `encoded`.
#[derive(Default)]
struct Pending {
    /// The last point that libcuda has. Later ones are in the batch, unless the stream has failed.
    given: u64,
    batch: Batch,
    flusher: Flusher,
    marks: VecDeque<Mark>,
    /// Copies of the sources of uploads, each with its point.
    sources: VecDeque<(u64, Vec<Buffer>)>,
    is_last_awaited: bool,
    /// A write behind a copy comes later than libcuda's answer, since it must wait for another engine.
    ends_with_copy: bool,
    changed_at: Option<Instant>,
}

/// An event after a point, and before it if it is timed.
struct Mark {
    point: u64,
    start: Option<(Arc<Anchor>, Event)>,
    end: Event,
}

impl Pending {
    fn is_fresh(&self) -> bool {
        self.changed_at.is_some_and(|it| it.elapsed() < LEAST_LATENCY)
    }
}

impl Timeline {
    pub fn new(session: &Arc<Session>) -> Result<Arc<Self>> {
        let (encoded, reached, pending, times, failure) = Default::default();
        let (queue, beacon) =
            (Queue::new(&session.context)?, Beacon::new(&session.transfers.memory)?);
        let session = session.clone();
        Ok(Arc::new(Self { encoded, reached, pending, times, failure, queue, beacon, session }))
    }

    #[inline]
    pub fn encoded(&self) -> u64 {
        self.encoded.load(Ordering::Acquire)
    }

    /// Does not ask libcuda.
    fn has_reached(&self, point: u64) -> bool {
        self.reached.load(Ordering::Acquire) >= point
    }

    pub fn reached(&self) -> u64 {
        while !self.has_reached(self.encoded()) && self.retire(0) {}
        self.reached.load(Ordering::Acquire)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// # Safety
    /// The memory that the work names stays valid until the point is reached.
    pub unsafe fn add(self: &Arc<Self>, point: &Point, work: Work, urgency: Urgency) -> Result<()> {
        point.waits.iter().try_for_each(|(other, at)| other.flush(*at))?;
        let mut pending = self.pending.lock();
        let is_last_seen = !point.follows_unseen || pending.is_last_awaited;
        pending.ends_with_copy = work.ends_with_copy();
        let is_plain = urgency == Urgency::Batched && point.waits.is_empty() && !point.timed;
        let pause = pending.changed_at.map(|it| it.elapsed()).unwrap_or_default();
        let launch = work.only_launch().filter(|_| is_plain && !is_last_seen);
        if launch.is_none() || pause > LONGEST_PAUSE {
            self.give_batch(&mut pending)?;
            pending.batch.end_burst();
        }
        if let Some(launch) = launch.filter(|launch| pending.batch.wants(launch)) {
            self.check()?;
            let is_full = pending.batch.hold(launch.clone());
            self.encoded.store(point.number, Ordering::Release);
            if is_full {
                // The stream's failure tells of an error, since the point is part of it now.
                _ = self.give_batch(&mut pending);
            } else {
                pending.flusher.start(self, Self::flush_periodically);
            }
        } else {
            self.give_batch(&mut pending)?;
            drop(pending);
            // SAFETY: the caller vouches for the memory, and `pending` keeps the sources.
            let mark = unsafe { self.give(point, &work, is_last_seen) }?;
            pending = self.pending.lock();
            pending.marks.extend(mark);
            if !work.sources.is_empty() {
                pending.sources.push_back((point.number, work.sources));
            }
            pending.given = point.number;
            self.encoded.store(point.number, Ordering::Release);
        }
        pending.is_last_awaited = urgency == Urgency::Awaited;
        pending.changed_at = Some(Instant::now());
        Ok(())
    }

    /// Returns the point's events, if it is timed.
    ///
    /// # Safety
    /// As for [`Work::start`].
    unsafe fn give(&self, point: &Point, work: &Work, is_last_seen: bool) -> Result<Option<Mark>> {
        let (queue, anchor) = (&self.queue, point.timed.then(|| self.session.clocks.anchor()));
        queue.add(|current| {
            let period = if is_last_seen { 1 } else { EVENT_PERIOD };
            self.mark(&mut self.pending.lock(), current, period)?;
            point.waits.iter().try_for_each(|(other, at)| other.precede(*at, current, queue))?;
            let start = point.timed.then(|| queue.record(current, true)).transpose()?;
            // SAFETY: the caller vouches for the memory.
            unsafe { work.start(current, queue) }?;
            let end = point.timed.then(|| queue.record(current, true)).transpose()?;
            Ok(end.map(|end| Mark { point: point.number, start: anchor.zip(start), end }))
        })
    }

    /// If libcuda refuses a launch, it is too late to tell its caller. So that ends the stream.
    fn give_batch(&self, pending: &mut Pending) -> Result<()> {
        self.check()?;
        if pending.batch.is_empty() {
            return Ok(());
        }
        self.session.context.check()?;
        let given = self.queue.add(|current| {
            // SAFETY: the callers of `add` keep the launches' memory valid.
            unsafe { pending.batch.start(&self.session.context, current, &self.queue) }?;
            pending.given = self.encoded();
            // Without this event, resources are only freed later.
            _ = self.mark(pending, current, EVENT_PERIOD);
            Ok(())
        });
        pending.changed_at = Some(Instant::now());
        given.map_err(|failure| self.failure.get_or_init(|| failure).clone())
    }

    /// Makes sure that libcuda has an encoded point.
    pub fn flush(&self, point: u64) -> Result<()> {
        let mut pending = self.pending.lock();
        if point <= pending.given {
            return Ok(());
        }
        let given = self.give_batch(&mut pending);
        pending.batch.end_burst();
        given
    }

    /// Under WSL libcuda holds work back until it is asked about some.
    pub fn start_all(&self) {
        if self.flush(self.encoded()).is_ok() && self.session.context.card.is_under_wsl {
            self.queue.is_idle();
        }
    }

    fn flush_periodically(&self) -> bool {
        let mut pending = self.pending.lock();
        _ = self.give_batch(&mut pending);
        pending.flusher.goes_on()
    }

    /// Adds an event, if `period` points or more have been given since the last one.
    fn mark(&self, pending: &mut Pending, current: &Current, period: u64) -> Status {
        let point = pending.given;
        let last = pending.marks.back().map_or(0, |last| last.point);
        if point >= last.max(self.reached.load(Ordering::Acquire)) + period {
            let end = self.queue.record(current, false)?;
            pending.marks.push_back(Mark { point, start: None, end });
        }
        Ok(())
    }

    /// Makes later work in `queue` wait for a point that libcuda has.
    fn precede(&self, point: u64, current: &Current, queue: &Queue) -> Status {
        let mut pending = self.pending.lock();
        if self.has_reached(point) {
            return Ok(());
        }
        let index = pending.marks.partition_point(|mark| mark.point < point);
        if index == pending.marks.len() {
            self.mark(&mut pending, current, 1)?;
        }
        queue.follow(current, &pending.marks[index].end)
    }

    /// Moves `reached` on by one event, or to the last point that libcuda has, and returns whether it has moved.
    /// The points up to `complete` are known to have ended.
    fn retire(&self, complete: u64) -> bool {
        let mut pending = self.pending.lock();
        let point = match pending.marks.front() {
            Some(oldest) if oldest.point <= complete || oldest.end.is_reached() => {
                let Mark { point, start, end } = pending.marks.pop_front().expect("it is there");
                if let Some((anchor, start)) = &start {
                    let time = anchor.time_of(start);
                    self.times
                        .lock()
                        .push_back((point, [time, time + end.nanoseconds_since(start)]));
                }
                point
            }
            _ if !self.has_reached(complete) => complete,
            None if self.has_reached(pending.given) || pending.is_fresh() => return false,
            None if self.queue.is_idle() => pending.given,
            _ => return false,
        };
        self.reached.fetch_max(point, Ordering::Release);
        let free: Vec<_> =
            std::iter::from_fn(|| pending.sources.pop_front_if(|it| it.0 <= point)).collect();
        drop((pending, free));
        true
    }

    fn retire_up_to(&self, complete: u64) {
        while !self.has_reached(complete) && self.retire(complete) {}
    }

    /// Waits until an encoded point is complete.
    pub fn wait(&self, point: u64) -> Result<()> {
        self.flush(point)?;
        let pending = self.pending.lock();
        let has_event = pending.marks.back().is_some_and(|last| last.point >= point);
        let (given, suits_beacon) = (pending.given, pending.is_fresh() && !pending.ends_with_copy);
        drop(pending);
        if has_event || !suits_beacon {
            return self.session.context.wait(|| self.reached() >= point);
        }
        self.beacon.wait(&self.session.context, &self.queue)?;
        self.retire_up_to(given);
        Ok(())
    }

    /// # Safety
    /// The op does not [need the host](super::session::needs_host), its memory is valid, and libcuda has all points.
    pub unsafe fn run_now(&self, op: &Op) -> Result<()> {
        // SAFETY: the caller vouches for the op's memory.
        let work = unsafe { self.session.work(std::slice::from_ref(op)) }?;
        // SAFETY: likewise, and the work is complete before the return.
        self.queue.add(|current| unsafe { work.start(current, &self.queue) })?;
        self.session.context.wait(|| self.queue.is_idle())
    }

    /// For a point that the host has performed, with its times if it is timed. All before it have ended.
    pub fn reach(&self, point: u64, times: Option<[u64; 2]>) {
        self.retire_up_to(point - 1);
        self.times.lock().extend(times.map(|times| (point, times)));
        let mut pending = self.pending.lock();
        self.reached.store(point, Ordering::Release);
        pending.given = point;
        self.encoded.store(point, Ordering::Release);
    }

    pub fn take_times(&self, point: u64) -> [u64; 2] {
        let mut times = self.times.lock();
        let earlier = std::iter::from_fn(|| times.pop_front_if(|record| record.0 <= point));
        earlier.last().map_or([0; 2], |record| record.1)
    }
}
