//! Gives a stream's points to a CUDA queue, each followed by an event.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ferrule_runtime::device::Op;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Error, Result};

use super::call::Status;
use super::clock::Anchor;
use super::context::Current;
use super::memory::Buffer;
use super::queue::{Event, Queue};
use super::session::{Session, needs_host};
use crate::common::encoder::{Encoder, Point, Urgency};
use crate::common::pieces::is_small;

pub struct CudaEncoder {
    encoded: AtomicU64,
    reached: AtomicU64,
    /// The points after `reached`, up to `encoded`.
    pending: Mutex<VecDeque<Pending>>,
    /// The start and the end of each timed point that is reached.
    times: Mutex<VecDeque<(u64, [u64; 2])>>,
    failure: OnceLock<Error>,
    queue: Queue,
    session: Arc<Session>,
}

struct Pending {
    point: u64,
    start: Option<(Arc<Anchor>, Event)>,
    end: Event,
    _sources: Vec<Buffer>,
}

impl CudaEncoder {
    pub fn new(session: &Arc<Session>) -> Result<Self> {
        let (encoded, reached, pending, times, failure) = Default::default();
        let (queue, session) = (Queue::new(&session.context)?, session.clone());
        Ok(Self { encoded, reached, pending, times, failure, queue, session })
    }

    /// Makes later work in `queue` wait for one of this stream's encoded points.
    fn precede(&self, point: u64, current: &Current, queue: &Queue) -> Status {
        let pending = self.pending.lock();
        let index = pending.binary_search_by_key(&point, |it| it.point);
        index.map_or(Ok(()), |index| queue.follow(current, &pending[index].end))
    }

    /// Takes the oldest point, if that is complete.
    fn retire(&self) -> Option<Pending> {
        let mut pending = self.pending.lock();
        let done = pending.pop_front_if(|oldest| oldest.end.is_reached())?;
        if let Some((anchor, start)) = &done.start {
            let time = anchor.time_of(start);
            let times = [time, time + done.end.nanoseconds_since(start)];
            self.times.lock().push_back((done.point, times));
        }
        self.reached.store(done.point, Ordering::Release);
        Some(done)
    }
}

// SAFETY: a point's event follows its work. A queue is idle after it has refused some, and libcuda ends all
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

    unsafe fn encode(&self, point: &Point<'_, Self>, _: Urgency) -> Result<bool> {
        if point.ops.iter().any(needs_host) {
            return Ok(false);
        }
        // SAFETY: only threads write unpinned memory, and those of all earlier points are done.
        let work = unsafe { self.session.work(point.ops) }?;
        let (queue, anchor) = (&self.queue, point.timed.then(|| self.session.clocks.anchor()));
        let (start, end) = queue.add(|current| {
            point.waits.iter().try_for_each(|(other, at)| other.precede(*at, current, queue))?;
            let start = point.timed.then(|| queue.record(current, true)).transpose()?;
            // SAFETY: the caller keeps the ops' memory valid, and `pending` the sources.
            unsafe { work.start(current, queue) }?;
            Ok((anchor.zip(start), queue.record(current, point.timed)?))
        })?;
        let mut pending = self.pending.lock();
        pending.push_back(Pending { point: point.number, start, end, _sources: work.sources });
        self.encoded.store(point.number, Ordering::Release);
        Ok(true)
    }

    unsafe fn run_on_host(&self, point: &Point<'_, Self>) -> Result<()> {
        let (session, queue) = (&self.session, &self.queue);
        let start = point.timed.then(|| session.clocks.now());
        for op in point.ops {
            // SAFETY: the caller vouches for the op's memory, and it is complete before the next.
            unsafe {
                match op {
                    Op::Copy(op) if op.involves_host() => session.transfers.copy(*op)?,
                    _ => {
                        let work = session.work(std::slice::from_ref(op))?;
                        let issue = |current: &Current| {
                            work.start(current, queue).and_then(|()| queue.record(current, false))
                        };
                        queue.add(issue)?.wait()?;
                    }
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
