//! The pool on real threads, with more of them than most machines have cores.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::pool::{Divisible, Pool};

struct Tally {
    counts: Vec<AtomicU32>,
    claimed_nanos: Option<f32>,
}

impl Divisible for Tally {
    fn units(&self) -> u64 {
        self.counts.len() as u64
    }

    fn run(&self, units: Range<u64>) {
        assert!(!units.is_empty());
        units.for_each(|unit| _ = self.counts[unit as usize].fetch_add(1, Relaxed));
        // Lets the others in, however few cores there are.
        std::thread::yield_now();
    }

    fn nanos_per_unit(&self) -> Option<f32> {
        self.claimed_nanos
    }

    fn record(&self, nanos_per_unit: f32) {
        assert!(nanos_per_unit >= 0.0 && nanos_per_unit.is_finite());
    }
}

#[test]
fn every_unit_runs_once_with_192_workers_and_more_jobs_than_slots() {
    let pool = &Pool::new(192);
    std::thread::scope(|scope| {
        for owner in 0..6 {
            scope.spawn(move || {
                let _attendance = pool.enter();
                for units in [1, 2, 63, 64, 65, 191, 192, 193, 1000, 100_003] {
                    for claimed_nanos in [None, Some(0.0), Some(3.0), Some(1e9)] {
                        let counts = (0..units).map(|_| AtomicU32::new(0)).collect();
                        let tally = Tally { counts, claimed_nanos };
                        pool.run(&tally, owner);
                        assert!(tally.counts.iter().all(|count| count.load(Relaxed) == 1));
                    }
                }
            });
        }
    });
}
