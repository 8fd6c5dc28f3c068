//! Gives a stream's points to a CUDA queue.
//!
//! An event takes almost as long as a launch. So the last point has none, since it is reached when the queue
//! is idle. It gets one when more work follows, if anything can tell when it ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ferrule_runtime::device::{CopyOp, Op, Placement, Rows, Space};
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Error, Result};

use super::call::Status;
use super::clock::Anchor;
use super::context::Current;
use super::memory::{Buffer, is_pinned};
use super::queue::{Event, Queue};
use super::session::{Session, needs_host};
use crate::common::encoder::{Encoder, Point, Urgency};
use crate::common::pieces::is_small;
use crate::common::staging::copy_rows;

/// So many points at most lie between two events, so that a busy queue's resources are freed.
const EVENT_PERIOD: u64 = 64;

pub struct CudaEncoder {
    encoded: AtomicU64,
    reached: AtomicU64,
    pending: Mutex<Pending>,
    /// The start and the end of each timed point that is reached.
    times: Mutex<VecDeque<(u64, [u64; 2])>>,
    failure: OnceLock<Error>,
    queue: Queue,
    session: Arc<Session>,
}

/// The points after `reached`, up to `encoded`.
#[derive(Default)]
struct Pending {
    marks: VecDeque<Mark>,
    /// Copies of the sources of uploads, each with its point.
    sources: VecDeque<(u64, Vec<Buffer>)>,
    is_last_awaited: bool,
}

/// An event after a point, and before it if it is timed.
struct Mark {
    point: u64,
    start: Option<(Arc<Anchor>, Event)>,
    end: Event,
}

impl CudaEncoder {
    pub fn new(session: &Arc<Session>) -> Result<Self> {
        let (encoded, reached, pending, times, failure) = Default::default();
        let (queue, session) = (Queue::new(&session.context)?, session.clone());
        Ok(Self { encoded, reached, pending, times, failure, queue, session })
    }

    /// Makes sure that an event follows the last point.
    fn mark(&self, pending: &mut Pending, current: &Current) -> Status {
        let point = self.encoded();
        let is_marked = pending.marks.back().is_some_and(|last| last.point == point);
        if !is_marked && point > self.reached.load(Ordering::Acquire) {
            let end = self.queue.record(current, false)?;
            pending.marks.push_back(Mark { point, start: None, end });
        }
        Ok(())
    }

    /// Makes later work in `queue` wait for one of this stream's encoded points.
    fn precede(&self, point: u64, current: &Current, queue: &Queue) -> Status {
        let mut pending = self.pending.lock();
        if point <= self.reached.load(Ordering::Acquire) {
            return Ok(());
        }
        let index = pending.marks.partition_point(|mark| mark.point < point);
        if index == pending.marks.len() {
            self.mark(&mut pending, current)?;
        }
        queue.follow(current, &pending.marks[index].end)
    }

    /// Moves `reached` on by one event, or to the end. Returns the sources that are free, if it has moved.
    fn retire(&self) -> Option<Vec<(u64, Vec<Buffer>)>> {
        let mut pending = self.pending.lock();
        let point = if pending.marks.is_empty() {
            Some(self.encoded()).filter(|_| self.queue.is_idle())?
        } else {
            let done = pending.marks.pop_front_if(|oldest| oldest.end.is_reached())?;
            if let Some((anchor, start)) = &done.start {
                let time = anchor.time_of(start);
                let times = [time, time + done.end.nanoseconds_since(start)];
                self.times.lock().push_back((done.point, times));
            }
            done.point
        };
        self.reached.fetch_max(point, Ordering::Release);
        Some(std::iter::from_fn(|| pending.sources.pop_front_if(|it| it.0 <= point)).collect())
    }

    /// # Safety
    /// The op does not [need the host](needs_host), its memory is valid, and the queue is idle.
    unsafe fn run_now(&self, op: &Op) -> Result<()> {
        // SAFETY: the caller vouches for the op's memory, and it is complete before the return.
        unsafe {
            let work = self.session.work(std::slice::from_ref(op))?;
            self.queue.add(|current| work.start(current, &self.queue))?;
            self.session.context.wait(|| self.queue.is_idle())
        }
    }

    /// The stream's own queue needs no event, unlike those that all transfers share.
    ///
    /// # Safety
    /// As for [`Self::run_now`], but the op is one row from video memory to any of the host's.
    unsafe fn download(&self, op: CopyOp) -> Result<()> {
        let stage = self.session.transfers.memory.allocate(op.extent[0], Placement::Shared)?;
        let staged = Rows::linear(Space::Device, stage.address());
        // SAFETY: the caller vouches for both sides, and the stage is new.
        unsafe {
            self.run_now(&Op::Copy(CopyOp { to: staged, ..op }))?;
            copy_rows(CopyOp { from: staged, ..op }, std::ptr::copy_nonoverlapping);
        }
        Ok(())
    }
}

// SAFETY: a point is reached once an event behind it is, or its queue is idle. A queue is idle after it has refused some, and libcuda ends all
// of a context's work before it reports a fault.
unsafe impl Encoder for CudaEncoder {
    #[inline]
    fn encoded(&self) -> u64 {
        self.encoded.load(Ordering::Acquire)
    }

    fn reached(&self) -> u64 {
        let reached = || self.reached.load(Ordering::Acquire);
        while reached() < self.encoded() && self.retire().is_some() {}
        reached()
    }

    fn is_quick_on_host(&self, op: &Op) -> bool {
        matches!(op, Op::Copy(copy) if is_small(copy) && needs_host(op))
    }

    unsafe fn encode(&self, point: &Point<'_, Self>, urgency: Urgency) -> Result<bool> {
        if point.ops.iter().any(needs_host) {
            return Ok(false);
        }
        // SAFETY: only threads write unpinned memory, and those of all earlier points are done.
        let work = unsafe { self.session.work(point.ops) }?;
        let (queue, anchor) = (&self.queue, point.timed.then(|| self.session.clocks.anchor()));
        let mark = queue.add(|current| {
            let mut pending = self.pending.lock();
            let is_due = point.number.is_multiple_of(EVENT_PERIOD);
            if !point.follows_unseen || pending.is_last_awaited || is_due {
                self.mark(&mut pending, current)?;
            }
            drop(pending);
            point.waits.iter().try_for_each(|(other, at)| other.precede(*at, current, queue))?;
            let start = point.timed.then(|| queue.record(current, true)).transpose()?;
            // SAFETY: the caller keeps the ops' memory valid, and `pending` the sources.
            unsafe { work.start(current, queue) }?;
            let end = point.timed.then(|| queue.record(current, true)).transpose()?;
            Ok(end.map(|end| Mark { point: point.number, start: anchor.zip(start), end }))
        })?;
        let mut pending = self.pending.lock();
        pending.marks.extend(mark);
        pending.sources.extend((!work.sources.is_empty()).then_some((point.number, work.sources)));
        pending.is_last_awaited = urgency == Urgency::Awaited;
        self.encoded.store(point.number, Ordering::Release);
        Ok(true)
    }

    unsafe fn run_on_host(&self, point: &Point<'_, Self>) -> Result<()> {
        let session = &self.session;
        let start = point.timed.then(|| session.clocks.now());
        for op in point.ops {
            // SAFETY: the caller vouches for the op's memory, and it is complete before the next.
            unsafe {
                match *op {
                    Op::Copy(op) if is_short_download(&op) => self.download(op)?,
                    Op::Copy(op) if op.involves_host() => session.transfers.copy(op)?,
                    _ => self.run_now(op)?,
                }
            }
        }
        if let Some(start) = start {
            self.times.lock().push_back((point.number, [start, session.clocks.now()]));
        }
        self.reached.store(point.number, Ordering::Release);
        self.encoded.store(point.number, Ordering::Release);
        Ok(())
    }

    /// Under WSL libcuda holds work back until it is asked about some.
    fn flush(&self) {
        self.reached();
    }

    fn wait(&self, point: u64) -> Result<()> {
        self.session.context.wait(|| self.reached() >= point)
    }

    #[inline]
    fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn fail(&self, failure: Error) {
        self.failure.get_or_init(|| failure);
    }

    #[inline]
    fn check_gpu(&self) -> Result<()> {
        self.session.context.check()
    }

    /// Each question about an event tells of a fault already.
    fn probe(&self) {}

    fn take_times(&self, point: u64) -> [u64; 2] {
        let mut times = self.times.lock();
        let earlier = std::iter::from_fn(|| times.pop_front_if(|record| record.0 <= point));
        earlier.last().map_or([0; 2], |record| record.1)
    }
}

fn is_short_download(op: &CopyOp) -> bool {
    let is_from_video = op.from.space == Space::Device && !is_pinned(op.from, op.extent);
    is_small(op) && op.extent[1..] == [1, 1] && op.to.space == Space::Host && is_from_video
}
