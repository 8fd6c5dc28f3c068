//! Measures which of two builds of a kernel is faster on the data at hand, and runs that one.
//!
//! The builds are the compiler's *first choice* and its *alternative*. Now and then a *trial* runs
//! neighbouring slices of a launch in both, and times them. The faster build so far runs all the rest.
//! Work that is too short to be cut is timed whole, against the same units of an earlier launch.
//! Both builds compute the same bits, so a lost update of the figures here can only cost speed.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use ferrule_runtime::Result;

/// A slice is long enough to outweigh the cold caches that it starts with.
const SLICE_NANOS: f32 = 15_000.0;

/// Trials stop while the time that they have wasted is above this.
const ALLOWANCE_NANOS: f32 = 150_000.0;

/// The part of all running time that is set against that waste, and so is spent on trials.
const TRIAL_SHARE: f32 = 0.005;

/// What a trial wastes even if both builds take the same time.
const LEAST_LOSS_NANOS: f32 = 10_000.0;

/// A thread that is preempted in a trial counts as this many times slower at most.
const MAX_RATIO: f32 = 4.0;

/// The weight that earlier trials keep at each new one.
const DECAY: f32 = 0.85;

/// The alternative is preferred if it takes less than this part of the first choice's time.
const MARGIN: f32 = 0.9;

#[derive(Default)]
pub struct Selector {
    /// Decaying sums of the trials' times: the first choice's, and the alternative's.
    times: [AtomicF32; 2],
    /// The time that trials have wasted, less their share of all running time.
    waste: AtomicF32,
    nanos_per_item: AtomicF32,
    /// Recent runs that were too short for a trial: their units and build in the upper half, and their time.
    short_runs: [AtomicU64; 8],
}

#[derive(Default)]
struct AtomicF32(AtomicU32);

impl AtomicF32 {
    fn get(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }

    fn set(&self, value: f32) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

impl Selector {
    /// `run` runs units in the alternative or in the first choice, and returns the nanoseconds that took.
    pub fn run(
        &self,
        mut units: Range<u64>,
        items_per_unit: f32,
        mut run: impl FnMut(bool, Range<u64>) -> Result<f32>,
    ) -> Result<()> {
        let quarter = (units.end - units.start).div_ceil(4);
        let each = self.nanos_per_item.get() * items_per_unit;
        if each > 0.0 && (SLICE_NANOS / each).ceil() as u64 > (units.end - units.start) / 2 {
            return self.run_whole(units, items_per_unit, run);
        }
        while !units.is_empty() {
            let (mut count, each) =
                (units.end - units.start, self.nanos_per_item.get() * items_per_unit);
            let mut take = |takes_alternative: bool, count: u64| {
                units.start += count;
                run(takes_alternative, units.start - count..units.start)
            };
            let slice = (SLICE_NANOS / each).ceil() as u64;
            if each == 0.0 {
                count = count.div_ceil(64);
            } else if self.waste.get() < ALLOWANCE_NANOS && slice <= count / 2 {
                self.record([take(false, slice)?, take(true, slice)?]);
                count = quarter.min(count - 2 * slice);
            }
            if count > 0 {
                let nanos = take(self.prefers_alternative(), count)?;
                self.note_usual_run(nanos, count as f32 * items_per_unit);
            }
        }
        Ok(())
    }

    fn run_whole(
        &self,
        units: Range<u64>,
        items_per_unit: f32,
        mut run: impl FnMut(bool, Range<u64>) -> Result<f32>,
    ) -> Result<()> {
        let (usual, count) = (self.prefers_alternative(), units.end - units.start);
        let key = u64::from((units.start << 12 ^ count << 1) as u32 | u32::from(usual)) << 32;
        let slot = &self.short_runs[units.start as usize % self.short_runs.len()];
        let has_allowance = self.waste.get() < ALLOWANCE_NANOS;
        let earlier = if has_allowance { slot.swap(0, Relaxed) } else { 0 };
        if earlier >> 32 << 32 == key {
            let mut times = [f32::from_bits(earlier as u32); 2];
            times[usize::from(!usual)] = run(!usual, units)?;
            self.record(times);
        } else {
            let nanos = run(usual, units)?;
            if has_allowance {
                slot.store(key | u64::from(nanos.to_bits()), Relaxed);
            }
            self.note_usual_run(nanos, count as f32 * items_per_unit);
        }
        Ok(())
    }

    fn note_usual_run(&self, nanos: f32, items: f32) {
        self.nanos_per_item.set(nanos.max(1.0) / items);
        self.waste.set((self.waste.get() - TRIAL_SHARE * nanos).max(0.0));
    }

    fn prefers_alternative(&self) -> bool {
        self.times[1].get() < MARGIN * self.times[0].get()
    }

    fn record(&self, times: [f32; 2]) {
        let counted = times.map(|time| time.min(MAX_RATIO * times[0].min(times[1])));
        for (sum, time) in self.times.iter().zip(counted) {
            sum.set(DECAY * sum.get() + time);
        }
        self.waste.set(self.waste.get() + (counted[0] - counted[1]).abs().max(LEAST_LOSS_NANOS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_launches_of_one_unit_then_the_faster_build_is_found() {
        for nanos in [[20e3, 90e3], [90e3, 20e3]] {
            let (selector, mut total) = (Selector::default(), 0.0);
            for _ in 0..1000 {
                let run = |takes_alternative: bool, _| {
                    total += nanos[usize::from(takes_alternative)];
                    Ok(nanos[usize::from(takes_alternative)])
                };
                selector.run(0..1, 5.0, run).unwrap();
            }
            assert!(total < 1.03 * 20e6, "{total} ns for {nanos:?}");
        }
    }

    #[test]
    fn given_data_that_changes_the_winner_then_the_choice_follows_at_little_cost() {
        let selector = Selector::default();
        for nanos in [[100.0, 500.0], [500.0, 100.0], [100.0, 150.0]] {
            let mut total = 0.0;
            for launch in 0..200 {
                let mut next = 0;
                let run = |takes_alternative: bool, units: Range<u64>| {
                    assert_eq!(std::mem::replace(&mut next, units.end), units.start);
                    let time = nanos[usize::from(takes_alternative)] * units.count() as f32;
                    total += if launch < 100 { 0.0 } else { time };
                    Ok(time)
                };
                selector.run(0..10_000, 64.0, run).unwrap();
                assert_eq!(next, 10_000);
            }
            assert!(total < 1.02 * 100e6, "{total} ns for {nanos:?}");
        }
    }
}
