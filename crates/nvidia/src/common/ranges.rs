//! Hands out address ranges, best fit first, in logarithmic time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Ranges {
    ends: BTreeMap<u64, u64>,
    /// Length and start.
    by_length: BTreeSet<(u64, u64)>,
}

impl Ranges {
    pub fn take(&mut self, length: u64, align: u64) -> Option<Range<u64>> {
        let fits =
            |&&(room, start): &&(u64, u64)| start.next_multiple_of(align) + length <= start + room;
        let tightest = self.by_length.range((length, 0)..).next().filter(fits);
        let &(room, start) =
            tightest.or_else(|| self.by_length.range((length + align - 1, 0)..).next())?;
        let aligned = start.next_multiple_of(align);
        self.remove(start..start + room);
        self.insert(start..aligned);
        self.insert(aligned + length..start + room);
        Some(aligned..aligned + length)
    }

    /// Frees `range`, joining it to its free neighbours within `bounds`. Returns the joined range.
    pub fn give(&mut self, mut range: Range<u64>, bounds: Range<u64>) -> Range<u64> {
        let before = self.ends.range(bounds.start..range.start).next_back();
        if let Some((&start, &end)) = before.filter(|(_, end)| **end == range.start) {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.ends.get(&range.end).filter(|_| range.end < bounds.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    /// Withdraws a whole free range, such as [`Self::give`] returns.
    pub fn remove(&mut self, range: Range<u64>) {
        self.ends.remove(&range.start);
        self.by_length.remove(&(range.end - range.start, range.start));
    }

    fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.ends.insert(range.start, range.end);
            self.by_length.insert((range.end - range.start, range.start));
        }
    }
}

#[test]
fn ranges_never_overlap_or_cross_bounds_and_join_again() {
    const SLAB: u64 = 1 << 16;
    let slab_of = |address: u64| address / SLAB * SLAB..(address / SLAB + 1) * SLAB;
    let (mut ranges, mut taken, mut seed) = (Ranges::default(), Vec::<Range<u64>>::new(), 1u64);
    for start in [SLAB, 2 * SLAB] {
        ranges.give(slab_of(start), slab_of(start));
    }
    for _ in 0..5000 {
        seed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        let (length, align) = (1 + (seed >> 51), 1 << ((seed >> 40) % 13));
        if let Some(range) = ranges.take(length, align) {
            assert!(range.start % align == 0 && range.end <= slab_of(range.start).end);
            assert!(taken.iter().all(|other| other.end <= range.start || range.end <= other.start));
            taken.push(range);
        } else {
            let range = taken.swap_remove((seed >> 33) as usize % taken.len());
            ranges.give(range.clone(), slab_of(range.start));
        }
    }
    for range in taken {
        ranges.give(range.clone(), slab_of(range.start));
    }
    assert_eq!(ranges.ends, BTreeMap::from([(SLAB, 2 * SLAB), (2 * SLAB, 3 * SLAB)]));
}
