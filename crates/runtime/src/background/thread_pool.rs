//! A few threads that start jobs in the order of their arrival.
//!
//! One job runs at a time, unless it outlasts the *takeover delay*: then another thread takes over the
//! jobs behind it. Jobs of one *strand* never overlap, however long they take.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::time::{Duration, Instant};

use crate::callback::Callback;
use crate::process::{self, Runner};
use crate::sync::{Condvar, Mutex, MutexGuard};

const IDLE_LIMIT: Duration = Duration::from_secs(2);

/// For a job that may overlap any other.
pub const NO_STRAND: usize = 0;

pub struct ThreadPool {
    name: &'static CStr,
    most_threads: usize,
    takeover_delay: Duration,
    state: Mutex<State>,
    permit_issued: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<(usize, Callback)>,
    running: Vec<Running>,
    last_id: u64,
    threads: usize,
    /// Threads that sleep until they get a permit.
    idle: usize,
    permits: usize,
    /// Threads that sleep until the takeover delay has passed.
    standing_by: usize,
}

struct Running {
    id: u64,
    strand: usize,
    began: Instant,
    /// Jobs of the strand whose turn came meanwhile.
    backlog: VecDeque<Callback>,
}

impl ThreadPool {
    pub fn new(name: &'static CStr, most_threads: usize, takeover_delay: Duration) -> Self {
        let (state, permit_issued) = Default::default();
        Self { name, most_threads, takeover_delay, state, permit_issued }
    }

    pub fn post(&'static self, strand: usize, job: Callback) {
        let mut state = self.state.lock();
        state.jobs.push_back((strand, job));
        self.ensure_thread(&mut state);
    }

    /// How long the next job must still wait for those that run.
    fn delay(&self, state: &State) -> Duration {
        let left = |job: &Running| self.takeover_delay.saturating_sub(job.began.elapsed());
        state.running.iter().map(left).max().unwrap_or_default()
    }

    /// Sees to it that a thread will start the next job in time.
    fn ensure_thread(&'static self, state: &mut State) {
        let mut coming = state.threads - state.running.len() - state.idle;
        if self.delay(state).is_zero() {
            coming -= state.standing_by;
        }
        let at_once = if self.takeover_delay.is_zero() { usize::MAX } else { 1 };
        if coming >= state.jobs.len().min(at_once) {
            return;
        }
        if state.idle > 0 {
            state.idle -= 1;
            state.permits += 1;
            self.permit_issued.notify_one();
        } else if state.threads < self.most_threads && state.standing_by == 0 {
            state.threads += 1;
            process::spawn(self.name, |runner| self.work(runner));
        }
    }

    fn work(&'static self, runner: Runner) {
        let mut state = self.state.lock();
        loop {
            let delay = self.delay(&state);
            if let Some((strand, job)) = state.jobs.pop_front_if(|_| delay.is_zero()) {
                state = self.run(state, strand, job);
            } else if runner == Runner::StandIn {
                break;
            } else if !state.jobs.is_empty() {
                state.standing_by += 1;
                drop(state);
                std::thread::sleep(delay);
                state = self.state.lock();
                state.standing_by -= 1;
            } else {
                state.idle += 1;
                let mut timed_out = false;
                while state.permits == 0 && !timed_out {
                    (state, timed_out) = self.permit_issued.wait_for(state, IDLE_LIMIT);
                }
                if state.permits == 0 {
                    state.idle -= 1;
                    break;
                }
                state.permits -= 1;
            }
        }
        state.threads -= 1;
    }

    fn run(
        &'static self,
        mut state: MutexGuard<'static, State>,
        strand: usize,
        mut job: Callback,
    ) -> MutexGuard<'static, State> {
        let is_ahead = |other: &&mut Running| strand != NO_STRAND && other.strand == strand;
        if let Some(ahead) = state.running.iter_mut().find(is_ahead) {
            ahead.backlog.push_back(job);
            return state;
        }
        state.last_id += 1;
        let id = state.last_id;
        state.running.push(Running { id, strand, began: Instant::now(), backlog: VecDeque::new() });
        loop {
            self.ensure_thread(&mut state);
            drop(state);
            process::catch_up();
            job();
            process::catch_up();
            state = self.state.lock();
            let index = state.running.iter().position(|own| own.id == id).expect("pushed above");
            let Some(next) = state.running[index].backlog.pop_front() else {
                state.running.swap_remove(index);
                return state;
            };
            (job, state.running[index].began) = (next, Instant::now());
        }
    }
}
