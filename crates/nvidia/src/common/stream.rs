//! A queue's timeline on a GPU, as the runtime sees it.

use std::any::Any;
use std::sync::Arc;

use ferrule_runtime::device::{Stream, Submission, Submitted};
use ferrule_runtime::{Error, Result};
use smallvec::SmallVec;

use super::backlog::{Backlog, Deferred};
use super::encoder::{Encoder, Point, Urgency};
use super::unforked::Unforked;

pub struct GpuStream<E> {
    backlog: Unforked<Arc<Backlog<E>>>,
}

impl<E: Encoder> GpuStream<E> {
    pub fn new(encoder: E) -> Self {
        Self { backlog: Unforked::new(Arc::new(Backlog::new(encoder))) }
    }
}

// SAFETY: the encoder promises the same, and the backlog reports a fault only while it is idle.
unsafe impl<E: Encoder> Stream for GpuStream<E> {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let &Submission { point: number, ops, timed, awaited, follows_unseen, .. } = submission;
        self.backlog.fault().map_or(Ok(()), Err)?;
        let others = submission.waits.iter().map(|&(stream, point)| {
            let stream = (stream as &dyn Any).downcast_ref::<Self>();
            (&*stream.expect("streams wait for their own device").backlog, point)
        });
        let waits: SmallVec<[_; 4]> = others.clone().map(|(it, at)| (&it.encoder, at)).collect();
        let (encoder, point) =
            (&self.backlog.encoder, Point { number, ops, waits: &waits, timed, follows_unseen });
        let before = || waits.iter().copied().chain([(encoder, number - 1)]);

        if before().all(|(other, point)| other.encoded() >= point) {
            if ops.iter().all(|op| encoder.is_quick_on_host(op))
                && before().all(|(other, point)| other.reached() >= point)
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
        let deferred = Deferred { point: number, ops: ops.into(), waits, timed, follows_unseen };
        // SAFETY: as above, or until the stream has a fault.
        unsafe { self.backlog.defer(deferred, awaited) };
        Ok(Submitted::Pending)
    }

    fn flush(&self) {
        self.backlog.encoder.flush();
    }

    fn reached(&self) -> u64 {
        self.backlog.encoder.reached()
    }

    fn wait(&self, point: u64) {
        // The caller asks for the fault.
        let _ = self.backlog.wait(point);
    }

    fn fault(&self) -> Option<Error> {
        self.backlog.encoder.probe();
        self.backlog.fault()
    }

    fn take_times(&self, point: u64) -> (u64, u64) {
        self.backlog.encoder.take_times(point).into()
    }
}
