//! Finds out which of two builds of a kernel is faster on the data at hand.
//!
//! Now and then a *heat* gives neighbouring slices of a launch to both. The leader runs all the rest.
//! Both give the same bits, so threads may race on the figures here at no cost but in speed.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ferrule_runtime::Result;

/// A slice is long enough to outweigh the cold caches that it starts with.
const SLICE_NANOS: f32 = 15_000.0;

/// Heats run freely until they have lost this much time, and then lose this share of it.
const ALLOWANCE_NANOS: f32 = 150_000.0;
const SHARE: f32 = 0.005;

/// What a heat costs even if it is a tie.
const LEAST_LOSS_NANOS: f32 = 10_000.0;

/// A thread that is preempted in a heat counts as this many times slower at most.
const MAX_RATIO: f32 = 4.0;

/// The weight that earlier heats keep at each new one.
const MEMORY: f32 = 0.85;

/// The rival leads if it takes less than this share of the time.
const MARGIN: f32 = 0.9;

#[derive(Default)]
pub struct Race {
    /// The fading sums of the heats' times: the first choice's, and its rival's.
    times: [Figure; 2],
    /// What heats have lost, less their share of all time.
    debt: Figure,
    nanos_per_item: Figure,
}

#[derive(Default)]
struct Figure(AtomicU32);

impl Figure {
    fn get(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }

    fn set(&self, value: f32) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

impl Race {
    /// `run` runs units in the rival or in the first choice, and returns the nanoseconds that took.
    pub fn run(
        &self,
        mut units: Range<u64>,
        items_a_unit: f32,
        mut run: impl FnMut(bool, Range<u64>) -> Result<f32>,
    ) -> Result<()> {
        let quarter = (units.end - units.start).div_ceil(4);
        while !units.is_empty() {
            let (mut count, each) =
                (units.end - units.start, self.nanos_per_item.get() * items_a_unit);
            let mut take = |takes_rival: bool, count: u64| {
                units.start += count;
                run(takes_rival, units.start - count..units.start)
            };
            let slice = (SLICE_NANOS / each).ceil() as u64;
            if each == 0.0 {
                count = count.div_ceil(64);
            } else if self.debt.get() < ALLOWANCE_NANOS && slice <= count / 2 {
                self.record([take(false, slice)?, take(true, slice)?]);
                count = quarter.min(count - 2 * slice);
            }
            if count > 0 {
                let nanos = take(self.rival_leads(), count)?;
                self.nanos_per_item.set(nanos.max(1.0) / (count as f32 * items_a_unit));
                self.debt.set((self.debt.get() - SHARE * nanos).max(0.0));
            }
        }
        Ok(())
    }

    fn rival_leads(&self) -> bool {
        self.times[1].get() < MARGIN * self.times[0].get()
    }

    fn record(&self, times: [f32; 2]) {
        let counted = times.map(|time| time.min(MAX_RATIO * times[0].min(times[1])));
        for (sum, time) in self.times.iter().zip(counted) {
            sum.set(MEMORY * sum.get() + time);
        }
        self.debt.set(self.debt.get() + (counted[0] - counted[1]).abs().max(LEAST_LOSS_NANOS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_data_that_changes_the_winner_then_the_race_follows_at_little_cost() {
        let race = Race::default();
        for nanos in [[100.0, 500.0], [500.0, 100.0], [100.0, 150.0]] {
            let mut total = 0.0;
            for launch in 0..200 {
                let mut next = 0;
                let run = |takes_rival: bool, units: Range<u64>| {
                    assert_eq!(std::mem::replace(&mut next, units.end), units.start);
                    let time = nanos[usize::from(takes_rival)] * units.count() as f32;
                    total += if launch < 100 { 0.0 } else { time };
                    Ok(time)
                };
                race.run(0..10_000, 64.0, run).unwrap();
                assert_eq!(next, 10_000);
            }
            assert!(total < 1.02 * 100e6, "{total} ns for {nanos:?}");
        }
    }
}
