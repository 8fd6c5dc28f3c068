//! The worker threads.
//!
//! Workers start when first needed, run errands (streams that nobody waits for) and help with jobs
//! (see `job`). Without either they spin briefly, then sleep, and at last end. An application
//! thread that waits counts as a worker, so that no more threads are busy than there are cores.

mod job;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::utils::CachePadded;

use self::job::Board;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicU32, AtomicUsize, fence};
use crate::sync::{
    Condvar, Instant, Mutex, MutexGuard, Runner, Spin, catch_up, current_core, leave_core, spawn,
};

/// A thread's part of a job must take this long to pay for the cache traffic of sharing it.
const SHARE_NANOS: f32 = 1500.0;
/// What each thread adds to the time of a job, since they all touch its slot.
const JOIN_NANOS: f32 = 100.0;
/// Sleeping workers are woken once this much work has gone without them.
const WAKE_NANOS: u32 = 40_000;

const WORKER_SPIN: Duration = Duration::from_micros(250);
const MOVE_INTERVAL: Duration = Duration::from_millis(1);
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// Work made of units that may run in any order, on any threads.
pub trait Divisible: Sync {
    fn units(&self) -> u64;
    fn run(&self, units: Range<u64>);
    fn nanos_per_unit(&self) -> Option<f32>;
    /// Receives what a unit took this time.
    fn record(&self, nanos_per_unit: f32);
    /// Whether a unit may wait for another, so that every core must come whatever that costs.
    fn units_wait(&self) -> bool {
        false
    }
}

pub trait Errand: Send + Sync {
    fn run(self: Arc<Self>);
}

/// A worker looks for a job after each errand, so this one is sure to bring it to an open job.
struct Summons;

impl Errand for Summons {
    fn run(self: Arc<Self>) {}
}

pub struct Pool {
    cores: u32,
    board: Board,
    /// Workers that are awake or being woken, and application threads that attend.
    present: CachePadded<AtomicU32>,
    /// Workers that look for something to do.
    searching: CachePadded<AtomicUsize>,
    /// The length of [`State::errands`].
    errands: CachePadded<AtomicUsize>,
    unaided_nanos: CachePadded<AtomicU32>,
    /// One more than the core on which an application thread last attended; or 0.
    caller_core: CachePadded<AtomicUsize>,
    /// A bit for each core, modulo their number, on which a worker began its errand.
    errand_cores: AtomicUsize,
    state: Mutex<State>,
    ticket_issued: Condvar,
}

#[derive(Default)]
struct State {
    errands: VecDeque<Arc<dyn Errand>>,
    /// With those that are `owed`.
    awake: u32,
    /// Workers still to be woken. Each one that wakes rouses two more, to spread the cost.
    owed: u32,
    /// Sleepers without a ticket.
    asleep: u32,
    tickets: u32,
}

/// Changes the count of present threads back on drop.
pub struct Presence<'a>(&'a Pool, i32);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        self.0.present.fetch_sub(self.1 as u32, Relaxed);
    }
}

impl Pool {
    pub fn new(cores: u32) -> Arc<Self> {
        let (present, searching, errands, unaided_nanos, caller_core, state, ticket_issued) =
            Default::default();
        let board = Board::new(cores);
        Arc::new(Self {
            cores,
            board,
            present,
            searching,
            errands,
            unaided_nanos,
            caller_core,
            errand_cores: AtomicUsize::default(),
            state,
            ticket_issued,
        })
    }

    /// Counts an application thread as one of the pool.
    pub fn attend(&self) -> Presence<'_> {
        if let Some(core) = current_core().filter(|core| self.caller_core.load(Relaxed) != core + 1)
        {
            self.caller_core.store(core + 1, Relaxed);
        }
        self.change_presence(1)
    }

    /// Stops counting an attending thread while it sleeps.
    pub fn step_out(&self) -> Presence<'_> {
        self.change_presence(-1)
    }

    fn change_presence(&self, change: i32) -> Presence<'_> {
        self.present.fetch_add(change as u32, Relaxed);
        Presence(self, change)
    }

    /// Whether a thread can spin without keeping the one that it waits for from running.
    pub fn has_spare_core(&self) -> bool {
        self.cores > 1
    }

    /// Runs all of `work`, with help if that pays. The caller is a worker or attends.
    pub fn run(self: &Arc<Self>, work: &dyn Divisible, owner: usize) {
        let (units, mut each) = (work.units(), work.nanos_per_unit());
        if work.units_wait() {
            // Threads that count as present may be waiting for other streams, and would never come.
            let threads = units.min(self.cores.into()) as u32;
            let summon = || (1..threads).for_each(|_| self.send(Arc::new(Summons)));
            return self.board.run(work, 0..units, 1, threads, owner, summon);
        }
        let mut start = 0;
        let mut threads = self.recruit(units, each);
        if threads == 1 {
            // The estimate is from other arguments, so check it on the first units.
            let began = Instant::now();
            start = if self.cores == 1 { units } else { units.div_ceil(8) };
            work.run(0..start);
            let measured = began.elapsed().as_nanos() as f32 / start as f32;
            if measured * (units - start) as f32 > WAKE_NANOS as f32 {
                each = Some(measured);
                threads = self.recruit(units - start, each);
            }
            if threads == 1 {
                if start < units {
                    work.run(start..units);
                }
                return work.record(began.elapsed().as_nanos() as f32 / units as f32);
            }
        }
        let grain = each.map_or(1, |each| (SHARE_NANOS / 2.0 / each) as u64);
        self.board.run(work, start..units, grain, threads, owner, || ());
    }

    /// Returns how many threads should share this much work, and wakes them if that pays.
    fn recruit(self: &Arc<Self>, units: u64, each: Option<f32>) -> u32 {
        let nanos = each.map_or(f32::INFINITY, |each| each * units as f32);
        let worthwhile = (nanos / SHARE_NANOS).min((nanos / JOIN_NANOS).sqrt());
        let useful = units.min(self.cores.into()).min(worthwhile as u64) as u32;
        if useful <= 1 {
            return 1;
        }
        let present = self.present.load(Relaxed);
        if present >= useful {
            return useful;
        }
        let unaided = self.unaided_nanos.load(Relaxed).saturating_add(nanos as u32);
        if unaided < WAKE_NANOS {
            self.unaided_nanos.store(unaided, Relaxed);
            return present.max(1);
        }
        self.unaided_nanos.store(0, Relaxed);
        self.wake(&mut self.state.lock(), useful - present);
        useful
    }

    /// Takes part in a job, of `owner` or of anybody, if `wanted` still holds once it has a seat.
    pub fn help(&self, owner: Option<usize>, wanted: &dyn Fn() -> bool) -> bool {
        self.board.help(owner, wanted)
    }

    /// Has a worker run `errand`.
    pub fn send(self: &Arc<Self>, errand: Arc<dyn Errand>) {
        let mut state = self.state.lock();
        state.errands.push_back(errand);
        // Pairs with `work`: either a searcher is seen here, or it sees the errand as it stops.
        let earlier = self.errands.fetch_add(1, Relaxed);
        fence(SeqCst);
        if earlier >= self.searching.load(Relaxed) {
            self.wake(&mut state, 1);
        }
    }

    fn wake(self: &Arc<Self>, state: &mut State, count: u32) {
        let count = count.min(self.cores - state.awake);
        state.awake += count;
        state.owed += count;
        self.present.fetch_add(count, Relaxed);
        self.rouse(state, 1);
    }

    fn rouse(self: &Arc<Self>, state: &mut State, most: u32) {
        for _ in 0..state.owed.min(most) {
            state.owed -= 1;
            if state.asleep > 0 {
                state.asleep -= 1;
                state.tickets += 1;
                self.ticket_issued.notify_one();
                continue;
            }
            let pool = self.clone();
            spawn(c"ferrule-cpu", move |runner| match runner {
                Runner::OwnThread => pool.work(),
                Runner::StandIn => pool.stand_in(),
            });
        }
    }

    /// Does what cannot wait of the work of a thread that could not start.
    fn stand_in(&self) {
        let mut state = self.state.lock();
        while let Some(errand) = state.errands.pop_front() {
            self.errands.fetch_sub(1, Relaxed);
            drop(state);
            errand.run();
            state = self.state.lock();
        }
        let missing = 1 + std::mem::take(&mut state.owed);
        state.awake -= missing;
        self.present.fetch_sub(missing, Relaxed);
    }

    fn work(self: &Arc<Self>) {
        self.rouse(&mut self.state.lock(), 2);
        let mut moved = None;
        loop {
            catch_up();
            self.avoid_caller(&mut moved);
            self.searching.fetch_add(1, Relaxed);
            let mut spin =
                Spin::new(if self.has_spare_core() { WORKER_SPIN } else { Duration::ZERO });
            let crowded = || self.present.load(Relaxed) > self.cores;
            let idle = || self.errands.load(Relaxed) == 0 && !self.board.has_seat();
            while idle() && !crowded() && spin.more() {}
            self.searching.fetch_sub(1, Relaxed);
            fence(SeqCst);

            if self.errands.load(Relaxed) == 0
                && (self.help(None, &|| true) || spin.more() && !crowded())
            {
                continue;
            }
            let mut state = self.state.lock();
            if let Some(errand) = state.errands.pop_front() {
                self.errands.fetch_sub(1, Relaxed);
                drop(state);
                self.run_on_own_core(errand);
            } else if (crowded() || !spin.more()) && !self.sleep(state) {
                return;
            }
        }
    }

    /// The kernel often wakes a thread on its waker's core, and can leave the two there for long.
    fn avoid_caller(&self, moved: &mut Option<Instant>) {
        if let Some(core) = current_core()
            && self.caller_core.load(Relaxed) == core + 1
            && moved.as_ref().is_none_or(|moved| moved.elapsed() > MOVE_INTERVAL)
        {
            // The caller may be asleep by now, so its core is avoided only once.
            self.caller_core.store(0, Relaxed);
            leave_core(core);
            *moved = Some(Instant::now());
        }
    }

    /// Two workers that have left the caller's core may meet on another, and stay while it sleeps.
    fn run_on_own_core(&self, errand: Arc<dyn Errand>) {
        let claim = |core: usize| {
            let bit = 1 << (core % usize::BITS as usize);
            (self.errand_cores.fetch_or(bit, Relaxed) & bit == 0).then_some(bit)
        };
        let claimed = current_core().and_then(|core| {
            claim(core).or_else(|| {
                leave_core(core);
                claim(current_core()?)
            })
        });
        errand.run();
        if let Some(bit) = claimed {
            self.errand_cores.fetch_and(!bit, Relaxed);
        }
    }

    /// Says whether the worker was woken, rather than left idle for long.
    fn sleep(self: &Arc<Self>, mut state: MutexGuard<'_, State>) -> bool {
        state.awake -= 1;
        state.asleep += 1;
        self.present.fetch_sub(1, Relaxed);
        let mut timed_out = false;
        while state.tickets == 0 {
            if timed_out {
                state.asleep -= 1;
                return false;
            }
            (state, timed_out) = self.ticket_issued.wait_for(state, IDLE_LIMIT);
        }
        state.tickets -= 1;
        self.rouse(&mut state, 2);
        true
    }
}
