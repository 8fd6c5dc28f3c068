//! Sharing one piece of work between threads, by work stealing.
//!
//! The thread that opens a job is its *owner*, and those that join it are *helpers*. The work is cut into
//! *grains* of a few units, and each thread takes one share of those (see `share`). It claims shrinking
//! chunks from the front of its own share, then from the back of the others.

use std::ops::Range;
use std::time::Duration;

use crossbeam::utils::CachePadded;

use super::Divisible;
use super::share::{MOST_GRAINS_A_SHARE, Seat, ShareTable, Shares};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use crate::sync::{Condvar, Instant, Mutex, Spin};

/// More jobs at once than this keep the cores busy without sharing.
const SLOTS: usize = 4;
const SLOT_RETRY: Duration = Duration::from_micros(200);
const STRAGGLER_SPIN: Duration = Duration::from_micros(300);

// A slot's state: the number of helpers inside, the number that have come for a share, and three flags.
const HELPER: u64 = 1;
const HELPERS: u64 = TICKET - 1;
const TICKET: u64 = 1 << 24;
const IN_USE: u64 = 1 << 48;
const OWNER_SLEEPS: u64 = 1 << 49;
const OPEN: u64 = 1 << 50;

#[derive(Clone, Copy)]
pub struct Sharing {
    pub threads: u32,
    /// The fewest units that are worth claiming.
    pub grain: u64,
    /// Threads then steal only from a few others.
    pub is_brief: bool,
    pub owner: usize,
}

/// The jobs that threads can join.
pub struct JobTable {
    /// The last is for work whose units wait. Two such jobs at once could starve each other of threads.
    slots: [Slot; SLOTS + 1],
    sleep: Mutex<()>,
    helpers_left: Condvar,
}

struct Slot {
    /// Idle workers poll this line, so helpers that come and go do not write it.
    notice: CachePadded<Notice>,
    state: CachePadded<AtomicU64>,
    shares: ShareTable,
}

#[derive(Default)]
struct Notice {
    wants_helper: AtomicBool,
    /// A [`Job`] on its owner's stack, which stays while a helper is inside.
    job: AtomicPtr<()>,
    owner: AtomicUsize,
    jobs_begun: AtomicU64,
}

struct Job<'a> {
    work: &'a dyn Divisible,
    units: Range<u64>,
    grain: u64,
    is_brief: bool,
    shares: Shares<'a>,
    /// Some thread has found every share empty, which spares the others the search.
    is_drained: AtomicBool,
}

impl JobTable {
    pub fn new(cores: u32) -> Self {
        let slot = |_| {
            let (notice, state) = Default::default();
            Slot { notice, state, shares: ShareTable::new(cores) }
        };
        Self {
            slots: std::array::from_fn(slot),
            sleep: Mutex::default(),
            helpers_left: Condvar::default(),
        }
    }

    /// Returns when all `units` have run.
    pub fn run(
        &self,
        work: &dyn Divisible,
        units: Range<u64>,
        Sharing { threads, grain, is_brief, owner }: Sharing,
        seat: Seat,
        when_open: impl FnOnce(),
    ) {
        let claim = |slot: &&Slot| slot.state.fetch_or(IN_USE, Acquire) & IN_USE == 0;
        let (usual, waiting) = self.slots.split_at(SLOTS);
        let slot = loop {
            let needs_helpers = threads > 1 && work.units_wait();
            match if needs_helpers { waiting } else { usual }.iter().find(claim) {
                Some(slot) => break slot,
                None if !needs_helpers => return work.run(units),
                None if self.help(None, &|| true, &|| seat) => {}
                None => std::thread::sleep(SLOT_RETRY),
            }
        };
        let (count, notice) = (units.end - units.start, &slot.notice);
        let least_grain = count.div_ceil(MOST_GRAINS_A_SHARE * u64::from(threads));
        let grain = grain.min(count / u64::from(threads)).max(least_grain);
        let number = notice.jobs_begun.load(Relaxed);
        let shares = slot.shares.deal(number, count.div_ceil(grain), threads);
        let job = Job { work, units, grain, is_brief, shares, is_drained: AtomicBool::new(false) };
        let share = job.shares.take(seat);
        notice.jobs_begun.store(number + 1, Relaxed);
        notice.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        notice.owner.store(owner, Relaxed);
        slot.state.fetch_or(OPEN, Release);
        notice.wants_helper.store(threads > 1, Release);

        let _open = Open(self, slot);
        when_open();
        let began = Instant::now();
        // A share that no helper has come for is the owner's to find.
        let has_orphans = || tickets(slot.state.load(Relaxed)) + 1 < threads as usize;
        let own_units = job.work_from(share, slot, has_orphans);
        if own_units > 0 {
            work.record(began.elapsed().as_nanos() as f32 / own_units as f32);
        }
    }

    pub fn wants_helper(&self) -> bool {
        self.slots.iter().any(|slot| slot.notice.wants_helper.load(Relaxed))
    }

    /// Whether a job cannot end without another helper.
    pub fn needs_helper(&self) -> bool {
        self.slots[SLOTS].notice.wants_helper.load(Relaxed)
    }

    /// Joins a job, and says whether there was one. Helpers enter and leave by atomic additions, which
    /// unlike compare-and-swap never need a second try.
    pub fn help(
        &self,
        owner: Option<usize>,
        wanted: &dyn Fn() -> bool,
        seat: &dyn Fn() -> Seat,
    ) -> bool {
        let owned = |slot: &Slot| owner.is_none_or(|it| slot.notice.owner.load(Relaxed) == it);
        let suits = |slot: &&Slot| slot.notice.wants_helper.load(Relaxed) && owned(slot);
        let Some(slot) = self.slots.iter().find(suits) else { return false };
        // The slot may hold a newer job by now, or none.
        let is_open = slot.state.fetch_add(HELPER, Acquire) & OPEN != 0;
        let job = (is_open && owned(slot) && wanted()).then(|| {
            // SAFETY: the owner published the job before it opened it, and waits for this helper.
            unsafe { &*slot.notice.job.load(Relaxed).cast::<Job<'_>>() }
        });
        let helped = job.is_some_and(|job| job.join(slot, seat()));
        let before = slot.state.fetch_sub(HELPER, Release);
        if before & OWNER_SLEEPS != 0 && before & HELPERS == HELPER {
            let _owner_is_waiting = self.sleep.lock();
            self.helpers_left.notify_all();
        }
        helped
    }
}

fn tickets(state: u64) -> usize {
    ((state / TICKET) & HELPERS) as usize
}

impl Notice {
    fn withdraw(&self) {
        if self.wants_helper.load(Relaxed) {
            self.wants_helper.store(false, Relaxed);
        }
    }
}

/// Closes a job on drop, and waits for its helpers.
struct Open<'a>(&'a JobTable, &'a Slot);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Self(jobs, Slot { notice, state, .. }) = *self;
        notice.withdraw();
        let mut seen = state.fetch_and(!OPEN, AcqRel);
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
    /// Says whether a share was left.
    fn join(&self, slot: &Slot, seat: Seat) -> bool {
        // The owner has one, and so does each helper that came earlier.
        let taken = 1 + tickets(slot.state.fetch_add(TICKET, Relaxed));
        if taken + 1 >= self.shares.count() {
            slot.notice.withdraw();
        }
        let is_left = taken < self.shares.count();
        if is_left {
            self.work_from(self.shares.take(seat), slot, || false);
        }
        is_left
    }

    /// Runs a share, and then what it can steal. Returns the number of units that it ran.
    fn work_from(&self, own: usize, slot: &Slot, must_search: impl FnOnce() -> bool) -> u64 {
        let (count, mut done) = (self.shares.count(), 0);
        let mut drain = |distance: usize| {
            while let Some(grains) = self.shares.claim((own + distance) % count, distance == 0) {
                let unit =
                    |grain: u64| self.units.start.saturating_add(grain.saturating_mul(self.grain));
                let units = unit(grains.start)..unit(grains.end).min(self.units.end);
                done += units.end - units.start;
                self.work.run(units);
            }
            !self.is_drained.load(Relaxed)
        };
        // Neighbours share a cache or a node, so they come first.
        let mut few = (0..usize::BITS).map(|power| 1 << power).take_while(|&it| it < count);
        let mut rest = (3..count).filter(|distance| !distance.is_power_of_two());
        if drain(0) && few.all(&mut drain) && (!self.is_brief || must_search()) && rest.all(drain) {
            self.is_drained.store(true, Relaxed);
            slot.notice.withdraw();
        }
        self.work.leave();
        done
    }
}
