//! The worker threads.
//!
//! A worker does two kinds of work. A *task* runs on one thread: it is a stream that no application
//! thread waits for. A *job* is one large op that several threads share (see `job`). Workers start when
//! first needed. Without work they spin briefly, then sleep, and at last end.
//!
//! An application thread that waits for a stream counts as *active*, like a worker that is awake, so
//! that no more threads are busy than there are cores.

mod job;
mod share;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::utils::CachePadded;

use self::job::{JobTable, Sharing};
use self::share::Seat;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, fence};
use crate::sync::{Condvar, Instant, Mutex, MutexGuard, Runner, Spin, catch_up, leave_core, spawn};
use crate::topology::Topology;

/// A thread's part of a job must take this long to pay for the cache traffic of sharing it.
const SHARE_NANOS: f32 = 1500.0;
/// What each thread adds to the time of a job, since they all touch its slot.
const JOIN_NANOS: f32 = 100.0;
/// Sleeping workers are woken once this much work has gone without them.
const WAKE_NANOS: u32 = 40_000;

/// If each thread's part is shorter than this, looking at all other parts costs more than it can save.
const BRIEF_NANOS: f32 = 20_000.0;

const WORKER_SPIN: Duration = Duration::from_micros(250);
const MOVE_INTERVAL: Duration = Duration::from_millis(1);
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// Work made of units that may run in any order, on any threads.
pub trait Divisible: Sync {
    fn units(&self) -> u64;
    fn run(&self, units: Range<u64>);
    /// Each thread that has shared the work calls this after its last units.
    fn leave(&self) {}
    fn nanos_per_unit(&self) -> Option<f32>;
    /// Receives what a unit took this time.
    fn record(&self, nanos_per_unit: f32);
    /// Whether a unit may wait for another, so that the work needs every core whatever that costs.
    fn units_wait(&self) -> bool {
        false
    }
}

pub trait Task: Send + Sync {
    fn run(self: Arc<Self>);
}

pub struct Pool {
    cores: u32,
    topology: Topology,
    current_core: fn() -> Option<usize>,
    jobs: JobTable,
    /// Workers that are awake or being woken, and application threads inside [`Self::enter`].
    active: CachePadded<AtomicU32>,
    /// Workers that look for something to do.
    searching: CachePadded<AtomicUsize>,
    /// The length of [`State::tasks`].
    tasks: CachePadded<AtomicUsize>,
    /// The work that has run without sleeping workers since they were last woken.
    unshared_nanos: CachePadded<AtomicU32>,
    /// One more than the core on which an application thread last entered; or 0.
    caller_core: CachePadded<AtomicUsize>,
    /// For each core, by its rank, whether a worker began its task there.
    task_cores: Box<[AtomicBool]>,
    state: Mutex<State>,
    permit_issued: Condvar,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Arc<dyn Task>>,
    /// Includes `pending_wakes`.
    awake: u32,
    /// Workers still to be woken. Each woken worker wakes two more, to spread the cost.
    pending_wakes: u32,
    /// Sleepers without a permit.
    asleep: u32,
    /// Each lets one sleeper go on.
    permits: u32,
}

/// Changes the count of active threads back on drop.
pub struct ActiveGuard<'a>(&'a Pool, i32);

impl Drop for ActiveGuard<'_> {
    fn drop(&mut self) {
        self.0.active.fetch_sub(self.1 as u32, Relaxed);
    }
}

impl Pool {
    pub fn new(cores: u32, topology: Topology, current_core: fn() -> Option<usize>) -> Arc<Self> {
        let (active, searching, tasks, unshared_nanos, caller_core, state, permit_issued) =
            Default::default();
        let jobs = JobTable::new(cores);
        Arc::new(Self {
            cores,
            jobs,
            active,
            searching,
            tasks,
            unshared_nanos,
            caller_core,
            task_cores: (0..topology.core_count()).map(|_| AtomicBool::default()).collect(),
            topology,
            current_core,
            state,
            permit_issued,
        })
    }

    /// Counts an application thread as one of the pool.
    pub fn enter(&self) -> ActiveGuard<'_> {
        if let Some(core) =
            (self.current_core)().filter(|core| self.caller_core.load(Relaxed) != core + 1)
        {
            self.caller_core.store(core + 1, Relaxed);
        }
        self.change_active(1)
    }

    /// Stops counting an entered thread while it sleeps.
    pub fn step_out(&self) -> ActiveGuard<'_> {
        self.change_active(-1)
    }

    fn change_active(&self, change: i32) -> ActiveGuard<'_> {
        self.active.fetch_add(change as u32, Relaxed);
        ActiveGuard(self, change)
    }

    /// Whether a thread can spin without keeping the one that it waits for from running.
    pub fn has_spare_core(&self) -> bool {
        self.cores > 1
    }

    /// Runs all of `work`, with help if that pays. The caller is a worker or has entered.
    pub fn run(self: &Arc<Self>, work: &dyn Divisible, owner: usize) {
        let (units, mut each) = (work.units(), work.nanos_per_unit());
        if work.units_wait() {
            // Threads that count as active may be waiting for other streams, and would never come.
            let threads = units.min(self.cores.into()) as u32;
            let wake_helpers = || self.wake(self.state.lock(), threads - 1);
            let sharing = Sharing { threads, grain: 1, is_brief: false, owner };
            return self.jobs.run(work, 0..units, sharing, self.seat(), wake_helpers);
        }
        let mut start = 0;
        let mut threads = self.choose_threads(units, each);
        if threads == 1 {
            // The estimate is from other arguments, so check it on the first units.
            let began = Instant::now();
            start = if self.cores == 1 { units } else { units.div_ceil(8) };
            work.run(0..start);
            let measured = began.elapsed().as_nanos() as f32 / start as f32;
            if measured * (units - start) as f32 > WAKE_NANOS as f32 {
                each = Some(measured);
                threads = self.choose_threads(units - start, each);
            }
            if threads == 1 {
                if start < units {
                    work.run(start..units);
                }
                return work.record(began.elapsed().as_nanos() as f32 / units as f32);
            }
        }
        let grain = each.map_or(1, |each| (SHARE_NANOS / 2.0 / each) as u64);
        let is_brief =
            each.is_some_and(|each| each * (units as f32) < BRIEF_NANOS * threads as f32);
        let sharing = Sharing { threads, grain, is_brief, owner };
        self.jobs.run(work, start..units, sharing, self.seat(), || ());
    }

    fn rank(&self) -> Option<usize> {
        self.topology.rank((self.current_core)()?)
    }

    fn seat(&self) -> Seat {
        Seat { rank: self.rank().unwrap_or(0), cores: self.topology.core_count().max(1) }
    }

    /// Returns how many threads should share this much work, and wakes them if that pays.
    fn choose_threads(self: &Arc<Self>, units: u64, each: Option<f32>) -> u32 {
        let nanos = each.map_or(f32::INFINITY, |each| each * units as f32);
        let worthwhile = (nanos / SHARE_NANOS).min((nanos / JOIN_NANOS).sqrt());
        let useful = units.min(self.cores.into()).min(worthwhile as u64) as u32;
        if useful <= 1 {
            return 1;
        }
        let active = self.active.load(Relaxed);
        if active >= useful {
            return useful;
        }
        let unshared = self.unshared_nanos.load(Relaxed).saturating_add(nanos as u32);
        if unshared < WAKE_NANOS {
            self.unshared_nanos.store(unshared, Relaxed);
            return active.max(1);
        }
        self.unshared_nanos.store(0, Relaxed);
        self.wake(self.state.lock(), useful - active);
        useful
    }

    /// Takes part in a job, of `owner` or of anybody, if `wanted` still holds once it has a share.
    pub fn help(&self, owner: Option<usize>, wanted: &dyn Fn() -> bool) -> bool {
        self.jobs.help(owner, wanted, &|| self.seat())
    }

    /// Has a worker run `task`.
    pub fn send(self: &Arc<Self>, task: Arc<dyn Task>) {
        let mut state = self.state.lock();
        state.tasks.push_back(task);
        // Pairs with `work`: either a searcher is seen here, or it sees the task as it stops.
        let earlier = self.tasks.fetch_add(1, Relaxed);
        fence(SeqCst);
        if earlier >= self.searching.load(Relaxed) {
            self.wake(state, 1);
        }
    }

    fn wake(self: &Arc<Self>, mut state: MutexGuard<'_, State>, count: u32) {
        let count = count.min(self.cores - state.awake);
        state.awake += count;
        state.pending_wakes += count;
        self.active.fetch_add(count, Relaxed);
        self.unpark(state, 1);
    }

    /// Makes its system calls after it has released the lock, which the woken threads need at once.
    fn unpark(self: &Arc<Self>, mut state: MutexGuard<'_, State>, most: u32) {
        let count = state.pending_wakes.min(most);
        let sleepers = count.min(state.asleep);
        state.pending_wakes -= count;
        state.asleep -= sleepers;
        state.permits += sleepers;
        drop(state);
        (0..sleepers).for_each(|_| self.permit_issued.notify_one());
        for _ in sleepers..count {
            let pool = self.clone();
            spawn(c"ferrule-cpu", move |runner| match runner {
                Runner::OwnThread => pool.work(),
                Runner::StandIn => pool.stand_in(),
            });
        }
    }

    /// Stands in for a worker that could not start. It runs the tasks, which no other thread would.
    fn stand_in(&self) {
        let mut state = self.state.lock();
        while let Some(task) = state.tasks.pop_front() {
            self.tasks.fetch_sub(1, Relaxed);
            drop(state);
            task.run();
            state = self.state.lock();
        }
        let missing = 1 + std::mem::take(&mut state.pending_wakes);
        state.awake -= missing;
        self.active.fetch_sub(missing, Relaxed);
    }

    fn work(self: &Arc<Self>) {
        self.unpark(self.state.lock(), 2);
        let mut moved = None;
        loop {
            catch_up();
            self.avoid_caller(&mut moved);
            self.searching.fetch_add(1, Relaxed);
            let mut spin =
                Spin::new(if self.has_spare_core() { WORKER_SPIN } else { Duration::ZERO });
            let crowded = || self.active.load(Relaxed) > self.cores;
            let idle = || self.tasks.load(Relaxed) == 0 && !self.jobs.wants_helper();
            while idle() && !crowded() && spin.more() {}
            self.searching.fetch_sub(1, Relaxed);
            fence(SeqCst);

            if self.tasks.load(Relaxed) == 0
                && (self.help(None, &|| true) || spin.more() && !crowded())
            {
                continue;
            }
            let mut state = self.state.lock();
            if let Some(task) = state.tasks.pop_front() {
                self.tasks.fetch_sub(1, Relaxed);
                drop(state);
                self.run_on_own_core(task);
            } else if self.jobs.needs_helper() {
                // Its owner has counted on this worker, and woken no other in its place.
            } else if (crowded() || !spin.more()) && !self.sleep(state) {
                return;
            }
        }
    }

    /// Moves the worker off the core of a waiting application thread. Linux often wakes a thread on
    /// its waker's core, and can leave the two there for long.
    fn avoid_caller(&self, moved: &mut Option<Instant>) {
        if let Some(core) = (self.current_core)()
            && self.caller_core.load(Relaxed) == core + 1
            && moved.as_ref().is_none_or(|moved| moved.elapsed() > MOVE_INTERVAL)
        {
            // The caller may be asleep by now, so its core is avoided only once.
            self.caller_core.store(0, Relaxed);
            leave_core(core);
            *moved = Some(Instant::now());
        }
    }

    /// Runs a task on a core where no other worker began one, if possible. Two workers that have both
    /// left the caller's core may otherwise end up sharing another.
    fn run_on_own_core(&self, task: Arc<dyn Task>) {
        let claim = || {
            let is_taken = &self.task_cores[self.rank()?];
            (!is_taken.swap(true, Relaxed)).then_some(is_taken)
        };
        let claimed = claim().or_else(|| {
            leave_core((self.current_core)()?);
            claim()
        });
        task.run();
        claimed.inspect(|is_taken| is_taken.store(false, Relaxed));
    }

    /// Says whether the worker was woken, rather than left idle for long.
    fn sleep(self: &Arc<Self>, mut state: MutexGuard<'_, State>) -> bool {
        state.awake -= 1;
        state.asleep += 1;
        self.active.fetch_sub(1, Relaxed);
        let mut timed_out = false;
        while state.permits == 0 {
            if timed_out {
                state.asleep -= 1;
                return false;
            }
            (state, timed_out) = self.permit_issued.wait_for(state, IDLE_LIMIT);
        }
        state.permits -= 1;
        self.unpark(state, 2);
        true
    }
}
