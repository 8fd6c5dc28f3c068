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
const SLOT_RETRY: Duration = Duration::from_micros(200);
const STRAGGLER_SPIN: Duration = Duration::from_micros(300);

// A slot's state: the helpers inside, the seats for helpers while the job is open, and two flags.
const HELPER: u64 = 1;
const HELPERS: u64 = SEAT - 1;
const SEAT: u64 = 1 << 24;
const SEATS: u64 = HELPERS * SEAT;
const IN_USE: u64 = 1 << 48;
const OWNER_SLEEPS: u64 = 1 << 49;

thread_local!(static LAST_SEAT: Cell<usize> = const { Cell::new(0) });

/// The jobs that threads can join.
pub struct Board {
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
        when_open: impl FnOnce(),
    ) {
        let claim = |slot: &&CachePadded<Slot>| {
            slot.state.load(Relaxed) & IN_USE == 0
                && slot.state.fetch_or(IN_USE, Acquire) & IN_USE == 0
        };
        let (usual, waiting) = self.slots.split_at(SLOTS);
        let slot = loop {
            let needs_company = threads > 1 && work.units_wait();
            match if needs_company { waiting } else { usual }.iter().find(claim) {
                Some(slot) => break slot,
                None if !needs_company => return work.run(units),
                None if self.help(None, &|| true) => {}
                None => std::thread::sleep(SLOT_RETRY),
            }
        };
        let (count, threads) = (units.end - units.start, u64::from(threads));
        let grain = grain.min(count / threads).max(count.div_ceil(1 << 30));
        let grains = count.div_ceil(grain);
        let job = Job { work, units, grain, seats: &slot.seats[..threads as usize] };
        for (index, seat) in (0..).zip(job.seats) {
            let (front, back) = (grains * index / threads, grains * (index + 1) / threads);
            seat.span.store(back << 32 | front, Relaxed);
            seat.taken.store(false, Relaxed);
        }
        let seat = job.take_seat().expect("nobody else has seen the job");
        slot.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        slot.owner.store(owner, Relaxed);
        slot.state.fetch_add((threads - 1) * SEAT, Release);

        let _open = Open(self, slot);
        when_open();
        let began = Instant::now();
        let own_units = job.work_from(seat, slot);
        if own_units > 0 {
            work.record(began.elapsed().as_nanos() as f32 / own_units as f32);
        }
    }

    pub fn has_seat(&self) -> bool {
        self.slots.iter().any(|slot| slot.has_seat())
    }

    /// Helpers come and go by additions, which unlike exchanges never need a second try.
    pub fn help(&self, owner: Option<usize>, wanted: &dyn Fn() -> bool) -> bool {
        let owned = |slot: &Slot| owner.is_none_or(|owner| slot.owner.load(Relaxed) == owner);
        let Some(slot) = self.slots.iter().find(|slot| slot.has_seat() && owned(slot)) else {
            return false;
        };
        // The slot may hold a newer job by now, or none.
        let is_open = slot.state.fetch_add(HELPER, Acquire) & SEATS != 0;
        let job = (is_open && owned(slot) && wanted()).then(|| {
            // SAFETY: the owner published the job before it opened it, and waits for this helper.
            unsafe { &*slot.job.load(Relaxed).cast::<Job<'_>>() }
        });
        let helped = job.and_then(|job| Some(job.work_from(job.take_seat()?, slot))).is_some();
        let before = slot.state.fetch_sub(HELPER, Release);
        if before & OWNER_SLEEPS != 0 && before & HELPERS == HELPER {
            let _owner_is_waiting = self.sleep.lock();
            self.helpers_left.notify_all();
        }
        helped
    }
}

impl Slot {
    fn has_seat(&self) -> bool {
        let state = self.state.load(Relaxed);
        state & HELPERS < (state & SEATS) / SEAT
    }
}

/// Closes a job on drop, and waits for its helpers.
struct Open<'a>(&'a Board, &'a Slot);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Self(board, Slot { state, .. }) = *self;
        let mut seen = state.fetch_and(!SEATS, AcqRel);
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
        state.fetch_and(HELPERS, Release);
    }
}

impl Job<'_> {
    fn take_seat(&self) -> Option<usize> {
        let take = |&index: &usize| !self.seats[index].taken.swap(true, Relaxed);
        let seat = self.seats_from(LAST_SEAT.with(Cell::get)).find(take)?;
        LAST_SEAT.with(|last| last.set(seat));
        Some(seat)
    }

    fn seats_from(&self, first: usize) -> impl Iterator<Item = usize> {
        let count = self.seats.len();
        (first.min(count)..count).chain(0..first.min(count))
    }

    /// Runs until nothing is left to claim. Returns the number of units that it ran.
    fn work_from(&self, own: usize, slot: &Slot) -> u64 {
        let mut done = 0;
        for index in self.seats_from(own) {
            while let Some(grains) = self.seats[index].claim(index == own) {
                let unit =
                    |grain: u64| self.units.start.saturating_add(grain.saturating_mul(self.grain));
                let units = unit(grains.start)..unit(grains.end).min(self.units.end);
                done += units.end - units.start;
                self.work.run(units);
            }
            // The first thread to find every span empty closes the job, which spares the others.
            if slot.state.load(Relaxed) & SEATS == 0 {
                return done;
            }
        }
        slot.state.fetch_and(!SEATS, Relaxed);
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
