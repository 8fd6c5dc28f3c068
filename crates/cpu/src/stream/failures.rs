//! The points of a stream that have failed. A failure takes all later points with it, until the
//! runtime has learnt of it and so stops submitting work that counts on its result.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ferrule_runtime::{Error, error};

use crate::sync::Mutex;

const OPEN: u64 = u64::MAX;

#[derive(Default)]
pub struct Failures {
    /// Spares a healthy stream the lock. Reaching the point publishes it.
    any: AtomicBool,
    /// In rising order. They stay, since other streams may ask late.
    ranges: Mutex<Vec<FailedRange>>,
}

struct FailedRange {
    first: u64,
    last: u64,
    cause: Error,
}

impl Failures {
    pub fn begin(&self, point: u64, cause: Error) {
        self.ranges.lock().push(FailedRange { first: point, last: OPEN, cause });
        self.any.store(true, Relaxed);
    }

    #[inline]
    pub fn cause_at(&self, point: u64) -> Option<Error> {
        self.any.load(Relaxed).then(|| self.with_range(point, |range| range.cause.clone()))?
    }

    /// The point's own error. Ends its range at the last point that has been submitted.
    #[inline]
    pub fn take(&self, point: u64, last_submitted: impl FnOnce() -> u64) -> Option<Error> {
        self.cause_at(point)?;
        let last_submitted = last_submitted();
        self.with_range(point, |range| {
            range.last = range.last.min(last_submitted);
            match range.first == point {
                true => range.cause.clone(),
                false => error!(
                    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                    "an earlier command failed: {}",
                    range.cause.reason()
                ),
            }
        })
    }

    #[cold]
    fn with_range<T>(&self, point: u64, visit: impl FnOnce(&mut FailedRange) -> T) -> Option<T> {
        let mut ranges = self.ranges.lock();
        let index = ranges.partition_point(|range| range.last < point);
        ranges.get_mut(index).filter(|range| range.first <= point).map(visit)
    }
}
