//! A thread's *share* of a job: a range of grains, which others may steal from.

use std::cell::Cell;
use std::ops::Range;

use crossbeam::utils::CachePadded;

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;

// A share's word: the grains claimed from its front and from its back, a flag, and the job's number.
const FIELD_BITS: u32 = 21;
const FIELD: u64 = (1 << FIELD_BITS) - 1;
const FROM_FRONT: u64 = 1;
const FROM_BACK: u64 = 1 << FIELD_BITS;
const TAKEN: u64 = 1 << (2 * FIELD_BITS);
const NUMBER_SHIFT: u32 = 2 * FIELD_BITS + 1;

pub const MOST_GRAINS_A_SHARE: u64 = FIELD;

thread_local!(static LAST_TAKEN: Cell<Option<(Seat, usize, usize)>> = const { Cell::new(None) });

/// Where a thread runs: the rank of its core, among so many.
#[derive(Clone, Copy, PartialEq)]
pub struct Seat {
    pub rank: usize,
    pub cores: usize,
}

/// Room for the shares of one job at a time. A word with another job's number counts as untouched, so
/// opening a job writes to none.
pub struct ShareTable {
    words: Box<[CachePadded<AtomicU64>]>,
}

pub struct Shares<'a> {
    words: &'a [CachePadded<AtomicU64>],
    number: u64,
    grains: u64,
}

impl ShareTable {
    pub fn new(cores: u32) -> Self {
        Self { words: (0..cores).map(|_| CachePadded::default()).collect() }
    }

    /// Cuts `grains` into `count` shares. `job` counts the table's jobs, and no earlier one still runs.
    pub fn deal(&self, job: u64, grains: u64, count: u32) -> Shares<'_> {
        let number = job % FIELD + 1;
        if number == 1 {
            self.words.iter().for_each(|word| word.store(0, Relaxed));
        }
        Shares { words: &self.words[..count as usize], number, grains }
    }
}

impl Shares<'_> {
    pub fn count(&self) -> usize {
        self.words.len()
    }

    /// Takes the share that the thread had last time, or else the one at its core's place in the
    /// machine. So a repeated launch finds its data in that core's cache, and on its node.
    pub fn take(&self, seat: Seat) -> usize {
        let count = self.count();
        let last = LAST_TAKEN.with(Cell::get).filter(|last| (last.0, last.1) == (seat, count));
        let first = last.map_or(seat.rank * count / seat.cores, |last| last.2);
        let is_won =
            |&index: &usize| self.update(index, |word| (word & TAKEN == 0).then_some(word | TAKEN));
        let mut candidates = (first..count).chain(0..first);
        let index = candidates.find(is_won).expect("no more threads come than there are shares");
        LAST_TAKEN.with(|last| last.set(Some((seat, count, index))));
        index
    }

    /// Claims a quarter of the grains that are left in a share.
    pub fn claim(&self, index: usize, from_front: bool) -> Option<Range<u64>> {
        let bound = |index: usize| self.grains * index as u64 / self.count() as u64;
        let (start, end, mut claimed) = (bound(index), bound(index + 1), 0..0);
        let is_won = self.update(index, |word| {
            let (front, back) = (start + (word & FIELD), end - (word >> FIELD_BITS & FIELD));
            let size = (back - front).div_ceil(4);
            claimed = if from_front { front..front + size } else { back - size..back };
            (size > 0).then(|| word + size * if from_front { FROM_FRONT } else { FROM_BACK })
        });
        is_won.then_some(claimed)
    }

    fn update(&self, index: usize, mut change: impl FnMut(u64) -> Option<u64>) -> bool {
        let untouched = self.number << NUMBER_SHIFT;
        let current =
            |word: u64| if word >> NUMBER_SHIFT == self.number { word } else { untouched };
        self.words[index].fetch_update(Relaxed, Relaxed, |word| change(current(word))).is_ok()
    }
}
