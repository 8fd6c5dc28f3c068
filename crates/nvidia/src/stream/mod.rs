//! A queue's timeline on the GPU. Each of these layers imports only from those above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`halt`], [`profile`], [`state`] | Hold the stream's data |
//! | [`rounds`] | Runs long work piece by piece, and resumes suspended blocks |
//! | [`journal`] | Keeps the launches that may have to run again |
//! | [`encoder`] | Submits the next point |
//! | [`backlog`] | Holds the points that cannot be submitted yet |

mod backlog;
mod encoder;
mod halt;
mod journal;
mod profile;
mod rounds;
mod state;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_runtime::device::{Op, Stream, Submission, Submitted};
use ferrule_runtime::{Error, Result};
use smallvec::SmallVec;

use self::backlog::{Backlog, Deferred};
use self::encoder::{Encoder, Point};
use self::state::StreamState;
use crate::scheduler::Urgency;
use crate::session::{Session, is_small};
use crate::unforked::Unforked;

pub struct GpuStream {
    backlog: Unforked<Arc<Backlog>>,
    /// The point that was reached when the runtime last asked for a fault.
    last_polled: AtomicU64,
}

impl GpuStream {
    pub fn new(session: &Arc<Session>) -> Result<Self> {
        session.connection.check()?;
        let backlog = Backlog::new(Encoder::new(Arc::new(StreamState::new(session)?)));
        Ok(Self { backlog: Unforked::new(Arc::new(backlog)), last_polled: u64::MAX.into() })
    }

    fn state(&self) -> &StreamState {
        &self.backlog.encoder.stream
    }
}

// SAFETY: a point is reached only after the GPU and the transfers have finished its work, and a fault
// is reported only once they have stopped.
unsafe impl Stream for GpuStream {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let &Submission { point: number, ops, timed, awaited, .. } = submission;
        self.backlog.fault().map_or(Ok(()), Err)?;
        let others = submission.waits.iter().map(|&(stream, point)| {
            let stream = (stream as &dyn Any).downcast_ref::<Self>();
            (&*stream.expect("streams wait for their own device").backlog, point)
        });
        let waits: SmallVec<[_; 4]> = others.clone().map(|(it, at)| (&it.encoder, at)).collect();
        let (encoder, point) = (&self.backlog.encoder, Point { number, ops, waits: &waits, timed });
        let before = || waits.iter().copied().chain([(encoder, number - 1)]);

        if before().all(|(other, point)| other.encoded() >= point) {
            let is_quick =
                |op: &Op| matches!(op, Op::Copy(op) if is_small(op) && op.involves_host());
            if ops.iter().all(is_quick) && before().all(|(it, point)| it.stream.reached() >= point)
            {
                // SAFETY: the caller keeps the ops' memory valid until the point is reached.
                unsafe { encoder.run_on_host(&point) }?;
                return Ok(Submitted::Done);
            }
            let urgency = if awaited { Urgency::Awaited } else { Urgency::Batched };
            // SAFETY: as above.
            if unsafe { encoder.encode(&point, urgency) }? {
                return Ok(Submitted::Pending);
            }
        }
        let waits = others.map(|(backlog, point)| (backlog.clone(), point)).collect();
        let deferred = Deferred { point: number, ops: ops.into(), waits, timed };
        // SAFETY: as above, or until the stream has a fault.
        unsafe { self.backlog.defer(deferred, awaited) };
        Ok(Submitted::Pending)
    }

    fn flush(&self) {
        self.state().flush();
    }

    fn reached(&self) -> u64 {
        self.state().reached()
    }

    fn wait(&self, point: u64) {
        // The caller asks for the fault.
        let _ = self.backlog.wait(point);
    }

    fn fault(&self) -> Option<Error> {
        // A program that only polls its events must learn of a lost GPU too.
        let (connection, reached) = (self.state().connection(), self.state().timeline.reached());
        if reached < self.backlog.encoder.encoded()
            && self.last_polled.swap(reached, Ordering::Relaxed) == reached
        {
            connection.health.probe(connection.clocks.now());
        }
        self.backlog.fault()
    }

    fn take_times(&self, point: u64) -> (u64, u64) {
        self.state().profile.take(point, &self.state().connection().clocks)
    }
}
