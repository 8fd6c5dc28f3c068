//! The application's event callbacks.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::thread_pool::ThreadPool;
use crate::callback::Callback;
use crate::process::PerProcess;
use crate::sync::{Condvar, Mutex};

/// A callback that takes longer no longer holds up those of other queues.
const TAKEOVER_DELAY: Duration = Duration::from_millis(10);
const MOST_THREADS: usize = 8;

/// How long a wait in the API gives callbacks to catch up. It cannot wait for ever, since the
/// caller may hold a lock that a callback wants.
const GRACE: Duration = Duration::from_millis(20);

thread_local!(static IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// The callbacks of one queue's events, or of one context's user events.
#[derive(Default)]
pub struct Callbacks {
    is_used: AtomicBool,
    progress: PerProcess<Arc<Progress>>,
}

#[derive(Default)]
struct Progress {
    counts: Mutex<Counts>,
    changed: Condvar,
}

#[derive(Default)]
struct Counts {
    posted: u64,
    finished: u64,
    /// What `finished` was when a wait last gave up.
    stalled_at: Option<u64>,
    sleepers: u32,
}

impl Callbacks {
    /// Called before the first of them can be due.
    pub fn expect(&self) {
        self.is_used.store(true, Relaxed);
    }

    #[inline]
    pub fn are_expected(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    /// Runs `callback` after those posted before, on a thread of the driver and under none of its locks.
    pub fn call(&self, callback: Callback) {
        static POOL: PerProcess<ThreadPool> = PerProcess::new();
        let progress = self.progress.get(Arc::default).clone();
        progress.counts.lock().posted += 1;
        let strand = Arc::as_ptr(&progress).addr();
        let job = move || {
            let outer = IN_CALLBACK.replace(true);
            callback();
            IN_CALLBACK.set(outer);
            let mut counts = progress.counts.lock();
            counts.finished += 1;
            if counts.sleepers > 0 {
                progress.changed.notify_all();
            }
        };
        POOL.get(|| ThreadPool::new(c"ferrule-call", MOST_THREADS, TAKEOVER_DELAY))
            .post(strand, Box::new(job));
    }

    /// Lets those posted so far finish, as applications tend to expect after a wait. One that is
    /// stuck costs only the first wait that meets it.
    pub fn let_finish(&self) {
        if !self.are_expected() || IN_CALLBACK.get() {
            return;
        }
        crate::process::catch_up();
        let progress = self.progress.get(Arc::default);
        let mut counts = progress.counts.lock();
        let (target, mut deadline) = (counts.posted, None);
        while counts.finished < target && counts.stalled_at != Some(counts.finished) {
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + GRACE);
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return counts.stalled_at = Some(counts.finished);
            };
            counts.sleepers += 1;
            counts = progress.changed.wait_for(counts, left).0;
            counts.sleepers -= 1;
        }
    }
}
