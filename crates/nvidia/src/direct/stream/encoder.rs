//! Gives a stream's next point to the GPU, or performs it on the calling thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_runtime::device::Op;
use ferrule_runtime::{Error, Result};
use smallvec::SmallVec;

use super::journal::Journal;
use super::rounds;
use super::state::StreamState;
use crate::common::encoder::{Encoder, Point, Urgency};
use crate::common::pieces::is_small;
use crate::direct::scheduler::Job;
use crate::direct::session::Session;
use crate::direct::work::{Demand, Work};

pub struct DirectEncoder {
    encoded: AtomicU64,
    /// The point that was reached when the runtime last asked for a fault.
    last_probed: AtomicU64,
    journal: Arc<Journal>,
    stream: Arc<StreamState>,
}

impl DirectEncoder {
    pub fn new(session: &Arc<Session>) -> Result<Self> {
        let stream = Arc::new(StreamState::new(session)?);
        let journal = Arc::new(Journal::new(&stream));
        Ok(Self { encoded: 0.into(), last_probed: u64::MAX.into(), journal, stream })
    }

    /// The journal, which must see each of its points end, has no part in a plain job.
    fn submit(
        &self,
        &Point { number, waits, timed, follows_unseen, .. }: &Point<'_, Self>,
        (work, demand): (&[Work<'_>], Demand),
        urgency: Urgency,
        is_plain: bool,
    ) -> Result<bool> {
        let StreamState { timeline, affinity, profile, session, .. } = &*self.stream;
        let mut after: SmallVec<[_; 4]> = SmallVec::new();
        after.push((timeline.at(number - 1), affinity));
        after.extend(
            waits.iter().map(|(other, at)| (other.stream.timeline.at(*at), &other.stream.affinity)),
        );
        let stamps = timed.then(|| profile.add_stamps(number, &session.connection)).transpose()?;
        let done = timeline.promise(number);
        let covers_last = follows_unseen && is_plain;
        let job = Job { affinity, after: &after, work, demand, stamps, done, covers_last, urgency };
        let is_taken = session.scheduler.submit(&job)?;
        if timed && !is_taken {
            profile.withdraw_stamps();
        }
        Ok(is_taken)
    }
}

// SAFETY: a point's fence follows its work, and the journal holds back those that must run again. The
// connection stops all channels before it reports a fault.
unsafe impl Encoder for DirectEncoder {
    #[inline]
    fn encoded(&self) -> u64 {
        self.encoded.load(Ordering::Acquire)
    }

    #[inline]
    fn reached(&self) -> u64 {
        self.stream.reached()
    }

    fn is_quick_on_host(&self, op: &Op) -> bool {
        matches!(op, Op::Copy(op) if is_small(op) && op.involves_host())
    }

    unsafe fn encode(&self, point: &Point<'_, Self>, urgency: Urgency) -> Result<bool> {
        let session = &self.stream.session;
        if point.ops.iter().any(|op| session.needs_host(op))
            || !point.waits.iter().all(|(other, number)| other.journal.is_certain(*number))
        {
            return Ok(false);
        }
        let may_halt = !self.journal.is_certain(point.number - 1);
        let mut work: SmallVec<[_; 2]> = SmallVec::new();
        for op in point.ops {
            // SAFETY: the caller keeps the op's memory valid.
            work.push(unsafe { session.work(op, may_halt) }?);
        }
        let demand = Demand::of(&work);
        let submit =
            |work: &[Work<'_>], is_plain| self.submit(point, (work, demand), urgency, is_plain);
        let is_taken = if demand.needs_pacing() {
            false
        } else if demand.polls || may_halt {
            self.journal.submit(point.number, (&work, demand), |work| submit(work, false))?
        } else {
            submit(&work, true)?
        };
        if is_taken {
            self.encoded.store(point.number, Ordering::Release);
        }
        Ok(is_taken)
    }

    unsafe fn run_on_host(&self, point: &Point<'_, Self>) -> Result<()> {
        let (stream, clocks) = (&self.stream, &self.stream.connection().clocks);
        let start = point.timed.then(|| clocks.now());
        for op in point.ops {
            match op {
                Op::Copy(op) if op.involves_host() => {
                    // SAFETY: the caller vouches for both sides.
                    unsafe { stream.session.transfers.copy(*op) }?
                }
                // SAFETY: the caller vouches for the op's memory.
                _ => rounds::run_paced(stream, &[unsafe { stream.session.work(op, false) }?])?,
            }
        }
        if let Some(start) = start {
            stream.profile.add_host_times(point.number, [start, clocks.now()]);
        }
        stream.timeline.at(point.number).reach();
        self.encoded.store(point.number, Ordering::Release);
        Ok(())
    }

    fn flush(&self) {
        self.stream.flush();
    }

    fn wait(&self, point: u64) -> Result<()> {
        self.stream.wait_for(self.stream.timeline.at(point))?;
        self.journal.wait(point)
    }

    #[inline]
    fn check(&self) -> Result<()> {
        self.stream.check()
    }

    fn fail(&self, failure: Error) {
        self.stream.fail(failure);
    }

    #[inline]
    fn check_gpu(&self) -> Result<()> {
        self.stream.connection().check()
    }

    fn probe(&self) {
        let (connection, reached) = (self.stream.connection(), self.stream.timeline.reached());
        if reached < self.encoded() && self.last_probed.swap(reached, Ordering::Relaxed) == reached
        {
            connection.health.probe(connection.clocks.now());
        }
    }

    fn take_times(&self, point: u64) -> [u64; 2] {
        self.stream.profile.take(point, &self.stream.connection().clocks)
    }
}
