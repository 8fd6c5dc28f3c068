//! Threads that exist only while there is something to watch or somebody to call back.

mod callbacks;
mod thread_pool;

use std::time::Duration;

pub use self::callbacks::Callbacks;
use self::thread_pool::{NO_STRAND, ThreadPool};
use crate::callback::Callback;
use crate::process::PerProcess;
use crate::sync::Mutex;

/// With more waits than this at once, one thread polls for the rest.
const MOST_BLOCKING_WAITS: usize = 4;
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Runs a job that waits for a device or copies much data, beside the others of its kind.
pub fn run(job: Callback) {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    POOL.get(|| ThreadPool::new(c"ferrule-device", 32, Duration::ZERO)).post(NO_STRAND, job);
}

/// Runs a job that is usually brief, and that waits for no event callback.
pub fn run_brief(job: Callback) {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    POOL.get(|| ThreadPool::new(c"ferrule-retire", 6, Duration::from_millis(2)))
        .post(NO_STRAND, job);
}

/// Work on a device that cannot announce its end.
pub trait Awaited: Send {
    fn has_ended(&self) -> bool;
    fn block(&self);
    /// Called once the work has ended.
    fn resume(self: Box<Self>);
}

#[derive(Default)]
struct Waits {
    blocking: usize,
    polled: Vec<Box<dyn Awaited>>,
    has_poller: bool,
}

fn waits() -> &'static Mutex<Waits> {
    static WAITS: PerProcess<Mutex<Waits>> = PerProcess::new();
    WAITS.get(Mutex::default)
}

pub fn await_end(work: Box<dyn Awaited>) {
    let mut state = waits().lock();
    if state.blocking < MOST_BLOCKING_WAITS {
        state.blocking += 1;
        run(Box::new(move || {
            work.block();
            waits().lock().blocking -= 1;
            work.resume();
        }));
    } else {
        state.polled.push(work);
        if !std::mem::replace(&mut state.has_poller, true) {
            run(Box::new(poll));
        }
    }
}

fn poll() {
    let mut unfinished = Vec::<Box<dyn Awaited>>::new();
    loop {
        let mut state = waits().lock();
        unfinished.append(&mut state.polled);
        if unfinished.is_empty() {
            return state.has_poller = false;
        }
        drop(state);
        for work in unfinished.extract_if(.., |work| work.has_ended()) {
            run_brief(Box::new(|| work.resume()));
        }
        crate::process::catch_up();
        std::thread::sleep(POLL_INTERVAL);
    }
}
