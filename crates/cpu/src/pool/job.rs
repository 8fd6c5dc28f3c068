//! Sharing one piece of work between threads.
//!
//! The work is cut into grains and dealt out to *seats*, each with a span on its own cache line. A
//! thread takes the seat that it had last time, so a repeated launch finds its data in that core's
//! cache. It claims shrinking chunks from the front of its span, then from the back of the others.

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
const STRAGGLER_SPIN: Duration = Duration::from_micros(300);

// A slot's state: the helpers inside, the seats that are still free, and two flags.
const HELPER: u64 = 1;
const HELPERS: u64 = FREE_SEAT - 1;
const FREE_SEAT: u64 = 1 << 24;
const FREE_SEATS: u64 = HELPERS * FREE_SEAT;
const IN_USE: u64 = 1 << 48;
const OWNER_SLEEPS: u64 = 1 << 49;

thread_local!(static LAST_SEAT: Cell<usize> = const { Cell::new(0) });

/// The jobs that threads can join.
pub struct Board {
    slots: [CachePadded<Slot>; SLOTS],
    sleep: Mutex<()>,
    helpers_left: Condvar,
}

struct Slot {
    state: AtomicU64,
    /// A [`Job`] on its owner's stack, which stays while a helper is inside.
    job: AtomicPtr<()>,
    owner: AtomicUsize,
    seats: Box<[CachePadded<Seat>]>,
}

#[derive(Default)]
struct Seat {
    /// The first unclaimed grain in the low half, and their end in the high.
    span: AtomicU64,
    taken: AtomicBool,
}

struct Job<'a> {
    work: &'a dyn Divisible,
    units: Range<u64>,
    grain: u64,
    seats: &'a [CachePadded<Seat>],
}

impl Board {
    pub fn new(cores: u32) -> Self {
        let slot = |_| {
            let (state, job, owner) = Default::default();
            let seats = (0..cores).map(|_| CachePadded::default()).collect();
            CachePadded::new(Slot { state, job, owner, seats })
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
    ) {
        let claim = |slot: &&CachePadded<Slot>| {
            slot.state.compare_exchange(0, IN_USE, Acquire, Relaxed).is_ok()
        };
        let Some(slot) = self.slots.iter().find(claim) else { return work.run(units) };
        let (count, threads) = (units.end - units.start, u64::from(threads));
        let grain = grain.min(count / threads).max(count.div_ceil(1 << 30));
        let grains = count.div_ceil(grain);
        let job = Job { work, units, grain, seats: &slot.seats[..threads as usize] };
        for (index, seat) in (0..).zip(job.seats) {
            let (front, back) = (grains * index / threads, grains * (index + 1) / threads);
            seat.span.store(back << 32 | front, Relaxed);
            seat.taken.store(false, Relaxed);
        }
        let seat = job.take_seat();
        slot.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        slot.owner.store(owner, Relaxed);
        slot.state.store(IN_USE | ((threads - 1) * FREE_SEAT), Release);

        let _open = Open(self, slot);
        let began = Instant::now();
        let own_units = job.work_from(seat);
        if own_units > 0 {
            work.record(began.elapsed().as_nanos() as f32 / own_units as f32);
        }
    }

    pub fn has_seat(&self) -> bool {
        self.slots.iter().any(|slot| slot.state.load(Relaxed) & FREE_SEATS != 0)
    }

    pub fn help(&self, owner: Option<usize>, wanted: &dyn Fn() -> bool) -> bool {
        let owned = |slot: &Slot| owner.is_none_or(|owner| slot.owner.load(Relaxed) == owner);
        let enter = |slot: &&CachePadded<Slot>| {
            let seated = |state| {
                (state & FREE_SEATS != 0 && owned(slot)).then(|| state - FREE_SEAT + HELPER)
            };
            slot.state.fetch_update(Acquire, Acquire, seated).is_ok()
        };
        let Some(slot) = self.slots.iter().find(enter) else { return false };
        // The slot may hold a newer job than the one that was looked at.
        let helps = owned(slot) && wanted();
        if helps {
            // SAFETY: the owner published the job before the seats, and waits for this helper.
            let job = unsafe { &*slot.job.load(Relaxed).cast::<Job<'_>>() };
            job.work_from(job.take_seat());
        }
        let leave = |state: u64| Some(if helps { state & !FREE_SEATS } else { state } - HELPER);
        let before = slot.state.fetch_update(Release, Relaxed, leave).unwrap_or_default();
        if before & OWNER_SLEEPS != 0 && before & HELPERS == HELPER {
            let _owner_is_waiting = self.sleep.lock();
            self.helpers_left.notify_all();
        }
        helps
    }
}

/// Closes a job on drop, and waits for its helpers.
struct Open<'a>(&'a Board, &'a Slot);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Self(board, Slot { state, .. }) = *self;
        let mut seen = state.fetch_and(!FREE_SEATS, AcqRel);
        let mut spin = Spin::new(STRAGGLER_SPIN);
        while seen & HELPERS != 0 && spin.more() {
            seen = state.load(Acquire);
        }
        if seen & HELPERS != 0 {
            let mut sleep = board.sleep.lock();
            while state.fetch_or(OWNER_SLEEPS, AcqRel) & HELPERS != 0 {
                sleep = board.helpers_left.wait(sleep);
            }
        }
        state.store(0, Release);
    }
}

impl Job<'_> {
    /// No more threads enter than there are seats.
    fn take_seat(&self) -> usize {
        let last = LAST_SEAT.with(Cell::get);
        let take = |&index: &usize| !self.seats[index].taken.swap(true, Relaxed);
        let seat = self.seats_from(last).find(take).expect("a seat is free");
        LAST_SEAT.with(|last| last.set(seat));
        seat
    }

    fn seats_from(&self, first: usize) -> impl Iterator<Item = usize> {
        let count = self.seats.len();
        (first.min(count)..count).chain(0..first.min(count))
    }

    /// Runs until nothing is left to claim. Returns the number of units that it ran.
    fn work_from(&self, own: usize) -> u64 {
        let mut done = 0;
        for index in self.seats_from(own) {
            while let Some(grains) = self.seats[index].claim(index == own) {
                let unit =
                    |grain: u64| self.units.start.saturating_add(grain.saturating_mul(self.grain));
                let units = unit(grains.start)..unit(grains.end).min(self.units.end);
                done += units.end - units.start;
                self.work.run(units);
            }
        }
        done
    }
}

impl Seat {
    fn claim(&self, from_front: bool) -> Option<Range<u64>> {
        let mut claimed = None;
        let take = |span: u64| {
            let (front, back) = (span & u64::from(u32::MAX), span >> 32);
            let size = (back - front).div_ceil(4);
            claimed = Some(if from_front { front..front + size } else { back - size..back });
            (size > 0).then(|| if from_front { span + size } else { span - (size << 32) })
        };
        self.span.fetch_update(Relaxed, Relaxed, take).ok().and(claimed)
    }
}
