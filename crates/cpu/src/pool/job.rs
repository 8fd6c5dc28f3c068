//! Sharing one piece of work between threads, by work stealing.
//!
//! The thread that opens a job is its *owner*, and those that join it are *helpers*. The work is cut into
//! *grains* of a few units, and each thread gets one *share*: a range of grains, on its own cache line.
//! A thread takes the share that it had last time, so a repeated launch finds its data in that core's
//! cache. It claims shrinking chunks from the front of its own range, then from the back of the others.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use crossbeam::utils::CachePadded;

use super::Divisible;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use crate::sync::{Condvar, Instant, Mutex, Spin};

/// More jobs at once than this keep the cores busy without sharing.
const SLOTS: usize = 4;
const SLOT_RETRY: Duration = Duration::from_micros(200);
const STRAGGLER_SPIN: Duration = Duration::from_micros(300);

// A slot's state: the number of helpers inside, the number that may enter (0 once the job is closed),
// and two flags.
const HELPER: u64 = 1;
const HELPERS: u64 = ALLOWED_HELPER - 1;
const ALLOWED_HELPER: u64 = 1 << 24;
const ALLOWED_HELPERS: u64 = HELPERS * ALLOWED_HELPER;
const IN_USE: u64 = 1 << 48;
const OWNER_SLEEPS: u64 = 1 << 49;

thread_local!(static LAST_SHARE: Cell<usize> = const { Cell::new(0) });

/// The jobs that threads can join.
pub struct JobTable {
    /// The last is for work whose units wait. Two such jobs at once could starve each other of threads.
    slots: [CachePadded<Slot>; SLOTS + 1],
    sleep: Mutex<()>,
    helpers_left: Condvar,
}

struct Slot {
    state: AtomicU64,
    /// A [`Job`] on its owner's stack, which stays while a helper is inside.
    job: AtomicPtr<()>,
    owner: AtomicUsize,
    shares: Box<[CachePadded<Share>]>,
}

#[derive(Default)]
struct Share {
    /// The first unclaimed grain in the low half, and their end in the high.
    range: AtomicU64,
    taken: AtomicBool,
}

struct Job<'a> {
    work: &'a dyn Divisible,
    units: Range<u64>,
    grain: u64,
    shares: &'a [CachePadded<Share>],
}

impl JobTable {
    pub fn new(cores: u32) -> Self {
        let slot = |_| {
            let (state, job, owner) = Default::default();
            let shares = (0..cores).map(|_| CachePadded::default()).collect();
            CachePadded::new(Slot { state, job, owner, shares })
        };
        Self {
            slots: std::array::from_fn(slot),
            sleep: Mutex::default(),
            helpers_left: Condvar::default(),
        }
    }

    /// Returns when all `units` have run, on up to `threads` threads in multiples of `grain`.
    pub fn run(
        &self,
        work: &dyn Divisible,
        units: Range<u64>,
        grain: u64,
        threads: u32,
        owner: usize,
        when_open: impl FnOnce(),
    ) {
        let claim = |slot: &&CachePadded<Slot>| {
            slot.state.load(Relaxed) & IN_USE == 0
                && slot.state.fetch_or(IN_USE, Acquire) & IN_USE == 0
        };
        let (usual, waiting) = self.slots.split_at(SLOTS);
        let slot = loop {
            let needs_helpers = threads > 1 && work.units_wait();
            match if needs_helpers { waiting } else { usual }.iter().find(claim) {
                Some(slot) => break slot,
                None if !needs_helpers => return work.run(units),
                None if self.help(None, &|| true) => {}
                None => std::thread::sleep(SLOT_RETRY),
            }
        };
        let (count, threads) = (units.end - units.start, u64::from(threads));
        let grain = grain.min(count / threads).max(count.div_ceil(1 << 30));
        let grains = count.div_ceil(grain);
        let job = Job { work, units, grain, shares: &slot.shares[..threads as usize] };
        for (index, share) in (0..).zip(job.shares) {
            let (front, back) = (grains * index / threads, grains * (index + 1) / threads);
            share.range.store(back << 32 | front, Relaxed);
            share.taken.store(false, Relaxed);
        }
        let share = job.take_share().expect("nobody else has seen the job");
        slot.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        slot.owner.store(owner, Relaxed);
        slot.state.fetch_add((threads - 1) * ALLOWED_HELPER, Release);

        let _open = Open(self, slot);
        when_open();
        let began = Instant::now();
        let own_units = job.work_from(share, slot);
        if own_units > 0 {
            work.record(began.elapsed().as_nanos() as f32 / own_units as f32);
        }
    }

    pub fn wants_helper(&self) -> bool {
        self.slots.iter().any(|slot| slot.wants_helper())
    }

    /// Joins a job, and says whether there was one. Helpers enter and leave by atomic additions, which
    /// unlike compare-and-swap never need a second try.
    pub fn help(&self, owner: Option<usize>, wanted: &dyn Fn() -> bool) -> bool {
        let owned = |slot: &Slot| owner.is_none_or(|owner| slot.owner.load(Relaxed) == owner);
        let Some(slot) = self.slots.iter().find(|slot| slot.wants_helper() && owned(slot)) else {
            return false;
        };
        // The slot may hold a newer job by now, or none.
        let is_open = slot.state.fetch_add(HELPER, Acquire) & ALLOWED_HELPERS != 0;
        let job = (is_open && owned(slot) && wanted()).then(|| {
            // SAFETY: the owner published the job before it opened it, and waits for this helper.
            unsafe { &*slot.job.load(Relaxed).cast::<Job<'_>>() }
        });
        let helped = job.and_then(|job| Some(job.work_from(job.take_share()?, slot))).is_some();
        let before = slot.state.fetch_sub(HELPER, Release);
        if before & OWNER_SLEEPS != 0 && before & HELPERS == HELPER {
            let _owner_is_waiting = self.sleep.lock();
            self.helpers_left.notify_all();
        }
        helped
    }
}

impl Slot {
    fn wants_helper(&self) -> bool {
        let state = self.state.load(Relaxed);
        state & HELPERS < (state & ALLOWED_HELPERS) / ALLOWED_HELPER
    }
}

/// Closes a job on drop, and waits for its helpers.
struct Open<'a>(&'a JobTable, &'a Slot);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Self(jobs, Slot { state, .. }) = *self;
        let mut seen = state.fetch_and(!ALLOWED_HELPERS, AcqRel);
        let mut spin = Spin::new(STRAGGLER_SPIN);
        while seen & HELPERS != 0 && spin.more() {
            seen = state.load(Acquire);
        }
        if seen & HELPERS != 0 {
            let mut sleep = jobs.sleep.lock();
            while state.fetch_or(OWNER_SLEEPS, AcqRel) & HELPERS != 0 {
                sleep = jobs.helpers_left.wait(sleep);
            }
        }
        state.fetch_and(HELPERS, Release);
    }
}

impl Job<'_> {
    fn take_share(&self) -> Option<usize> {
        let take = |&index: &usize| !self.shares[index].taken.swap(true, Relaxed);
        let share = self.shares_from(LAST_SHARE.with(Cell::get)).find(take)?;
        LAST_SHARE.with(|last| last.set(share));
        Some(share)
    }

    fn shares_from(&self, first: usize) -> impl Iterator<Item = usize> {
        let count = self.shares.len();
        (first.min(count)..count).chain(0..first.min(count))
    }

    /// Runs until nothing is left to claim. Returns the number of units that it ran.
    fn work_from(&self, own: usize, slot: &Slot) -> u64 {
        let mut done = 0;
        for index in self.shares_from(own) {
            while let Some(grains) = self.shares[index].claim(index == own) {
                let unit =
                    |grain: u64| self.units.start.saturating_add(grain.saturating_mul(self.grain));
                let units = unit(grains.start)..unit(grains.end).min(self.units.end);
                done += units.end - units.start;
                self.work.run(units);
            }
            // The first thread to find every range empty closes the job, which spares the others.
            if slot.state.load(Relaxed) & ALLOWED_HELPERS == 0 {
                return done;
            }
        }
        slot.state.fetch_and(!ALLOWED_HELPERS, Relaxed);
        done
    }
}

impl Share {
    fn claim(&self, from_front: bool) -> Option<Range<u64>> {
        let mut claimed = None;
        let take = |range: u64| {
            let (front, back) = (range & u64::from(u32::MAX), range >> 32);
            let size = (back - front).div_ceil(4);
            claimed = Some(if from_front { front..front + size } else { back - size..back });
            (size > 0).then(|| if from_front { range + size } else { range - (size << 32) })
        };
        self.range.fetch_update(Relaxed, Relaxed, take).ok().and(claimed)
    }
}
