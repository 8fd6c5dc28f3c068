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
    runs: Mutex<Vec<Run>>,
}

struct Run {
    first: u64,
    last: u64,
    cause: Error,
}

impl Failures {
    pub fn begin(&self, point: u64, cause: Error) {
        self.runs.lock().push(Run { first: point, last: OPEN, cause });
        self.any.store(true, Relaxed);
    }

    #[inline]
    pub fn cause_at(&self, point: u64) -> Option<Error> {
        self.any.load(Relaxed).then(|| self.with_run(point, |run| run.cause.clone()))?
    }

    /// The point's own error. Ends its run at the last point that has been submitted.
    #[inline]
    pub fn take(&self, point: u64, last_submitted: impl FnOnce() -> u64) -> Option<Error> {
        self.cause_at(point)?;
        let last_submitted = last_submitted();
        self.with_run(point, |run| {
            run.last = run.last.min(last_submitted);
            match run.first == point {
                true => run.cause.clone(),
                false => error!(
                    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                    "an earlier command failed: {}",
                    run.cause.reason()
                ),
            }
        })
    }

    #[cold]
    fn with_run<T>(&self, point: u64, visit: impl FnOnce(&mut Run) -> T) -> Option<T> {
        let mut runs = self.runs.lock();
        let index = runs.partition_point(|run| run.last < point);
        runs.get_mut(index).filter(|run| run.first <= point).map(visit)
    }
}
