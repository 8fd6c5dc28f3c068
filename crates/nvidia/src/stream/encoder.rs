//! Gives a stream's next point to the GPU, or performs it on the calling thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_runtime::Result;
use ferrule_runtime::device::Op;
use smallvec::SmallVec;

use super::journal::Journal;
use super::rounds;
use super::state::StreamState;
use crate::scheduler::{Job, Urgency};
use crate::work::{Demand, Work};

pub struct Encoder {
    /// The last point that is on a channel or was reached by the host.
    encoded: AtomicU64,
    pub journal: Arc<Journal>,
    pub stream: Arc<StreamState>,
}

/// A point to submit. All points before it, and all that it waits for, are encoded.
pub struct Point<'a> {
    pub number: u64,
    pub ops: &'a [Op],
    /// Points of other streams.
    pub waits: &'a [(&'a Encoder, u64)],
    pub timed: bool,
}

impl Encoder {
    pub fn new(stream: Arc<StreamState>) -> Self {
        Self { encoded: AtomicU64::new(0), journal: Arc::new(Journal::new(&stream)), stream }
    }

    #[inline]
    pub fn encoded(&self) -> u64 {
        self.encoded.load(Ordering::Acquire)
    }

    /// Gives the GPU a point, and returns true, if it can take that without a thread's help.
    ///
    /// # Safety
    /// The memory that the ops name stays valid until the point is reached.
    pub unsafe fn encode(&self, point: &Point<'_>, urgency: Urgency) -> Result<bool> {
        let session = &self.stream.session;
        if point.ops.iter().any(|op| session.needs_host(op))
            || !point.waits.iter().all(|(other, number)| other.journal.is_certain(*number))
        {
            return Ok(false);
        }
        let mut work: SmallVec<[_; 2]> = SmallVec::new();
        for op in point.ops {
            // SAFETY: the caller keeps the op's memory valid.
            work.push(unsafe { session.work(op) }?);
        }
        let demand = Demand::of(&work);
        let submit = |work: &[Work<'_>]| self.submit(point, (work, demand), urgency);
        let is_taken = if demand.needs_pacing() {
            false
        } else if demand.polls || !self.journal.is_certain(point.number - 1) {
            self.journal.submit(point.number, (&work, demand), submit)?
        } else {
            submit(&work)?
        };
        if is_taken {
            self.encoded.store(point.number, Ordering::Release);
        }
        Ok(is_taken)
    }

    fn submit(
        &self,
        &Point { number, waits, timed, .. }: &Point<'_>,
        (work, demand): (&[Work<'_>], Demand),
        urgency: Urgency,
    ) -> Result<bool> {
        let StreamState { timeline, affinity, profile, session, .. } = &*self.stream;
        let mut after: SmallVec<[_; 4]> = SmallVec::new();
        after.push((timeline.at(number - 1), affinity));
        after.extend(
            waits.iter().map(|(other, at)| (other.stream.timeline.at(*at), &other.stream.affinity)),
        );
        let stamps = timed.then(|| profile.add_stamps(number, &session.connection)).transpose()?;
        let done = timeline.promise(number);
        let job = Job { affinity, after: &after, work, demand, stamps, done, urgency };
        let is_taken = session.scheduler.submit(&job)?;
        if timed && !is_taken {
            profile.withdraw_stamps();
        }
        Ok(is_taken)
    }

    /// Completes a point on this thread. All that it follows is reached.
    ///
    /// # Safety
    /// The memory that the ops name is valid, and nothing else writes it meanwhile.
    pub unsafe fn run_on_host(&self, point: &Point<'_>) -> Result<()> {
        let (stream, clocks) = (&self.stream, &self.stream.connection().clocks);
        let start = point.timed.then(|| clocks.now());
        for op in point.ops {
            match op {
                Op::Copy(op) if op.involves_host() => {
                    // SAFETY: the caller vouches for both sides.
                    unsafe { stream.session.transfers.copy(*op) }?
                }
                // SAFETY: the caller vouches for the op's memory.
                _ => rounds::run_paced(stream, &[unsafe { stream.session.work(op) }?])?,
            }
        }
        if let Some(start) = start {
            stream.profile.add_host_times(point.number, [start, clocks.now()]);
        }
        stream.timeline.at(point.number).reach();
        self.encoded.store(point.number, Ordering::Release);
        Ok(())
    }
}
