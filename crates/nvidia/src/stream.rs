//! A queue's timeline on the GPU.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ferrule_runtime::device::{Op, Stream, Submission, Submitted};
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Error, Result};
use smallvec::SmallVec;

use crate::backlog::{Backlog, Deferred};
use crate::journal::Journal;
use crate::scheduler::{Job, Seat};
use crate::session::Session;
use crate::timeline::{Fence, Timeline};
use crate::unforked::Unforked;
use crate::work::{Demand, Work, is_small};

pub struct GpuStream(Unforked<Arc<Lane>>);

/// A stream's state, which its background work and that of other streams share.
pub struct Lane {
    pub timeline: Timeline,
    /// The last point that is on a channel or was reached by the host. The others are in the backlog.
    pub encoded: AtomicU64,
    pub backlog: Backlog,
    pub journal: OnceLock<Journal>,
    pub seat: Seat,
    /// The point that was reached when the runtime last asked for a fault.
    last_polled: AtomicU64,
    times: Mutex<TimeRecords>,
    pub session: Arc<Session>,
}

pub type Waits<'a> = [(&'a Arc<Lane>, u64)];

#[derive(Clone, Copy)]
pub struct Manner {
    pub timed: bool,
    /// These are as in a [`Job`].
    pub is_urgent: bool,
    pub may_wait: bool,
}

#[derive(Default)]
struct TimeRecords {
    points: VecDeque<(u64, Times)>,
    /// Keeps the times in order when the clocks are calibrated anew.
    latest: u64,
}

enum Times {
    Host([u64; 2]),
    Gpu([Timeline; 2]),
}

impl GpuStream {
    pub fn new(session: &Arc<Session>) -> Result<Self> {
        session.check()?;
        Ok(Self(Unforked::new(Arc::new(Lane {
            timeline: session.timeline()?,
            encoded: AtomicU64::new(0),
            backlog: Backlog::default(),
            journal: OnceLock::new(),
            seat: Seat::default(),
            last_polled: AtomicU64::new(u64::MAX),
            times: Mutex::default(),
            session: session.clone(),
        }))))
    }
}

// SAFETY: a point is reached only after the GPU and the transfers have finished its work, and a fault
// is reported only once they have stopped.
unsafe impl Stream for GpuStream {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let (lane, &Submission { point, ops, timed, awaited, .. }) = (&*self.0, submission);
        lane.fault().map_or(Ok(()), Err)?;
        let waits = submission.waits.iter().map(|&(stream, point)| {
            let stream = (stream as &dyn Any).downcast_ref::<Self>();
            (&*stream.expect("streams wait for their own device").0, point)
        });
        let waits: SmallVec<[_; 4]> = waits.collect();
        let before = || waits.iter().copied().chain([(lane, point - 1)]);

        if before().all(|(lane, point)| lane.encoded.load(Ordering::Acquire) >= point) {
            let is_quick =
                |op: &Op| matches!(op, Op::Copy(op) if is_small(op) && op.involves_host());
            if ops.iter().all(is_quick) && before().all(|(lane, point)| lane.reached() >= point) {
                lane.run_on_host(point, ops, timed)?;
                return Ok(Submitted::Done);
            }
            if lane.encode(
                point,
                ops,
                &waits,
                Manner { timed, is_urgent: awaited, may_wait: false },
            )? {
                return Ok(Submitted::Pending);
            }
        }
        let waits = waits.iter().map(|&(lane, point)| (lane.clone(), point)).collect();
        lane.defer(Deferred { point, ops: ops.into(), waits, timed }, awaited);
        Ok(Submitted::Pending)
    }

    fn flush(&self) {
        self.0.flush();
    }

    fn reached(&self) -> u64 {
        self.0.reached()
    }

    fn wait(&self, point: u64) {
        // The caller asks for the fault.
        let _ = self.0.wait(point);
    }

    fn fault(&self) -> Option<Error> {
        // A program that only polls its events must learn of a lost GPU too.
        let (session, reached) = (&self.0.session, self.0.timeline.reached());
        if reached < self.0.encoded.load(Ordering::Relaxed)
            && self.0.last_polled.swap(reached, Ordering::Relaxed) == reached
        {
            session.health.probe(session.clocks.now());
        }
        self.0.fault()
    }

    fn take_times(&self, point: u64) -> (u64, u64) {
        let mut records = self.0.times.lock();
        let mut times = [0; 2];
        while let Some((_, record)) = records.points.pop_front_if(|record| record.0 <= point) {
            times = match record {
                Times::Host(times) => times,
                Times::Gpu(stamps) => self
                    .0
                    .session
                    .clocks
                    .to_host(stamps.each_ref().map(|stamp| stamp.at(1).timestamp())),
            };
        }
        let start = times[0].max(records.latest);
        records.latest = start + times[1].saturating_sub(times[0]);
        (start, records.latest)
    }
}

impl Lane {
    #[inline]
    pub fn reached(&self) -> u64 {
        let fenced = self.timeline.reached();
        self.journal.get().map_or(fenced, |journal| journal.reached(fenced))
    }

    #[inline]
    fn is_certain(&self, point: u64) -> bool {
        self.journal.get().is_none_or(|journal| journal.is_certain(self.timeline.reached(), point))
    }

    /// Only the thread whose turn it is may make it.
    pub fn journal(&self) -> Result<&Journal> {
        match self.journal.get() {
            Some(journal) => Ok(journal),
            None => Journal::new(&self.session).map(|new| self.journal.get_or_init(|| new)),
        }
    }

    /// Gives the GPU a point, if it can take that without a thread's help. All before it is encoded.
    pub fn encode(
        self: &Arc<Self>,
        point: u64,
        ops: &[Op],
        waits: &Waits<'_>,
        manner: Manner,
    ) -> Result<bool> {
        if ops.iter().any(|op| self.session.needs_host(op))
            || !waits.iter().all(|(lane, point)| lane.is_certain(*point))
        {
            return Ok(false);
        }
        let mut work: SmallVec<[_; 2]> = SmallVec::new();
        for op in ops {
            work.push(self.session.work(op)?);
        }
        let demand = Demand::of(&work);
        let submit = |work: &[Work<'_>]| self.submit(point, (work, demand), waits, manner);
        let is_taken = if demand.needs_pacing() {
            false
        } else if demand.polls || !self.is_certain(point - 1) {
            self.submit_guarded(point, (&work, demand), submit)?
        } else {
            submit(&work)?
        };
        if is_taken {
            self.encoded.store(point, Ordering::Release);
        }
        Ok(is_taken)
    }

    fn submit(
        &self,
        point: u64,
        (work, demand): (&[Work<'_>], Demand),
        waits: &Waits<'_>,
        Manner { timed, is_urgent, may_wait }: Manner,
    ) -> Result<bool> {
        let mut after: SmallVec<[_; 4]> = SmallVec::new();
        after.push((self.timeline.at(point - 1), &self.seat));
        after.extend(waits.iter().map(|(lane, point)| (lane.timeline.at(*point), &lane.seat)));
        let mut stamps = None;
        if timed {
            let timelines = [self.session.timeline()?, self.session.timeline()?];
            stamps = Some(timelines.each_ref().map(Timeline::promise_next));
            self.times.lock().points.push_back((point, Times::Gpu(timelines)));
        }
        let done = self.timeline.promise(point);
        let job = Job {
            seat: &self.seat,
            after: &after,
            work,
            demand,
            stamps,
            done,
            is_urgent,
            may_wait,
        };
        let is_taken = self.session.scheduler.submit(&self.session, &job)?;
        if timed
            && !is_taken
            && let Some((_, Times::Gpu(unused))) = self.times.lock().points.pop_back()
        {
            unused.iter().for_each(|timeline| _ = timeline.promise(0));
        }
        Ok(is_taken)
    }

    /// Notes that a point has only now ended, and perhaps when it really started.
    pub fn correct_times(&self, point: u64, start: Option<u64>) {
        let (clocks, mut records) = (&self.session.clocks, self.times.lock());
        let place = records.points.binary_search_by_key(&point, |record| record.0).ok();
        if let Some((_, times)) = place.map(|place| &mut records.points[place])
            && let Times::Gpu([first, _]) = times
        {
            let start = start.unwrap_or_else(|| clocks.to_host([first.at(1).timestamp()])[0]);
            *times = Times::Host([start, clocks.now()]);
        }
    }

    /// Completes a point on this thread. All before it is reached.
    pub fn run_on_host(&self, point: u64, ops: &[Op], timed: bool) -> Result<()> {
        let start = timed.then(|| self.session.clocks.now());
        for op in ops {
            match op {
                // SAFETY: the runtime keeps both sides valid until the point is reached.
                Op::Copy(op) if op.involves_host() => unsafe { self.session.transfer(*op) }?,
                _ => self.run_paced(&[self.session.work(op)?])?,
            }
        }
        if let Some(start) = start {
            let times = Times::Host([start, self.session.clocks.now()]);
            self.times.lock().points.push_back((point, times));
        }
        self.timeline.at(point).reach();
        self.encoded.store(point, Ordering::Release);
        Ok(())
    }

    pub fn flush(&self) {
        self.session.scheduler.flush(&self.session, &self.seat);
    }

    pub fn wait(self: &Arc<Self>, point: u64) -> Result<()> {
        if self.reached() >= point {
            return Ok(());
        }
        self.work_until(point)?;
        self.wait_for(self.timeline.at(point))?;
        self.wait_until_true(point)
    }

    pub fn wait_for(&self, fence: Fence) -> Result<()> {
        if !fence.is_reached() {
            self.flush();
        }
        self.session.wait(fence, || self.session.scheduler.interrupt(&self.session, &self.seat))
    }
}
