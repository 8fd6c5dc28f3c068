//! Threads that exist only while there is something to watch or somebody to call back.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::callback::Callback;
use crate::process::{self, PerProcess};
use crate::sync::{Condvar, Mutex};

const IDLE_LIMIT: Duration = Duration::from_secs(2);

/// How long a wait in the API gives callbacks to catch up. It cannot wait for ever, since the
/// caller may hold a lock that a callback wants.
const CALLBACK_GRACE: Duration = Duration::from_millis(20);

static WATCHERS: PerProcess<Crew> = PerProcess::new();
static CALLER: PerProcess<Crew> = PerProcess::new();

thread_local!(static IN_BACKGROUND: Cell<bool> = const { Cell::new(false) });

/// Runs a job that may block for long, beside all others.
pub fn run(job: Callback) {
    WATCHERS.get(|| Crew::new("ferrule-watch", usize::MAX)).give(job);
}

/// Runs a callback of the application after those given before, and under none of its locks.
pub fn call_back(callback: Callback) {
    caller().give(callback);
}

/// Lets the callbacks given so far finish, as applications tend to expect after a wait.
pub fn let_callbacks_finish() {
    if IN_BACKGROUND.get() {
        return;
    }
    let crew = caller();
    let mut state = crew.state.lock();
    let (target, mut deadline) = (state.given, None);
    while state.finished < target {
        let deadline = *deadline.get_or_insert_with(|| Instant::now() + CALLBACK_GRACE);
        let Some(left) = deadline.checked_duration_since(Instant::now()) else { return };
        state = crew.job_finished.wait_for(state, left).0;
    }
}

fn caller() -> &'static Crew {
    CALLER.get(|| Crew::new("ferrule-callback", 1))
}

struct Crew {
    name: &'static str,
    most_threads: usize,
    state: Mutex<CrewState>,
    job_given: Condvar,
    job_finished: Condvar,
}

#[derive(Default)]
struct CrewState {
    jobs: VecDeque<Callback>,
    threads: usize,
    idle: usize,
    given: u64,
    finished: u64,
}

impl Crew {
    fn new(name: &'static str, most_threads: usize) -> Self {
        let (job_given, job_finished) = Default::default();
        Self { name, most_threads, state: Mutex::default(), job_given, job_finished }
    }

    fn give(&'static self, job: Callback) {
        let mut state = self.state.lock();
        state.jobs.push_back(job);
        state.given += 1;
        if state.jobs.len() <= state.idle {
            self.job_given.notify_one();
        } else if state.threads < self.most_threads {
            match process::spawn(self.name, || self.work()) {
                Ok(()) => state.threads += 1,
                Err(error) => tracing::error!("cannot start the thread {}: {error}", self.name),
            }
        }
    }

    fn work(&self) {
        IN_BACKGROUND.set(true);
        let mut state = self.state.lock();
        loop {
            while let Some(job) = state.jobs.pop_front() {
                drop(state);
                job();
                state = self.state.lock();
                state.finished += 1;
                self.job_finished.notify_all();
            }
            state.idle += 1;
            let timed_out;
            (state, timed_out) = self.job_given.wait_for(state, IDLE_LIMIT);
            state.idle -= 1;
            if timed_out && state.jobs.is_empty() {
                state.threads -= 1;
                return;
            }
        }
    }
}
