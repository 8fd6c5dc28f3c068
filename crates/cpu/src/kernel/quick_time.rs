//! Counts the time that a kernel spends in quick code. A process that goes well past the budget leaves word in the
//! cache, since it may end before it launches the kernel again.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// A kernel that is launched again after this much time gets optimised code. That is far less than a
/// build takes, since a kernel that has come so far usually goes on.
const BUDGET_NANOS: u64 = 2_000_000;

/// Less time is not passed on. A short program that is run twice would pay a whole build to save little.
const STORED_NANOS: u64 = 6_000_000;

/// A process that comes this near leaves word too, and later ones must then take twice as long. Otherwise
/// noise would bring the build sooner or later, in a run that no user expects to be slow.
const NEAR_NANOS: u64 = STORED_NANOS / 3;

#[derive(Default)]
pub struct QuickTime {
    nanos: AtomicU64,
    has_read_cache: AtomicBool,
    was_near: AtomicBool,
}

impl QuickTime {
    pub fn nanos(&self) -> u64 {
        self.nanos.load(Relaxed)
    }

    /// `read` gives what any process last stored.
    pub fn is_used_up(&self, read: impl FnOnce() -> u64) -> bool {
        if !self.has_read_cache.swap(true, Relaxed) {
            match read() {
                nanos @ STORED_NANOS.. => _ = self.nanos.fetch_add(nanos, Relaxed),
                nanos => self.was_near.store(nanos > 0, Relaxed),
            }
        }
        self.nanos() >= BUDGET_NANOS
    }

    /// Returns the sum.
    pub fn add(&self, nanos: u64, store: impl FnOnce(u64)) -> u64 {
        let before = self.nanos.fetch_add(nanos, Relaxed);
        let marks: &[_] = match self.was_near.load(Relaxed) {
            true => &[2 * STORED_NANOS],
            false => &[NEAR_NANOS, STORED_NANOS],
        };
        if marks.iter().any(|mark| (before + 1..=before + nanos).contains(mark)) {
            store(before + nanos);
        }
        before + nanos
    }

    /// Starts again, for the launches that the next optimised code will not suit.
    pub fn reset(&self, store: impl FnOnce(u64)) {
        if self.nanos.swap(0, Relaxed) >= NEAR_NANOS {
            store(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether each of some processes, which launch the kernel once, finds the budget used up.
    fn builds<const N: usize>(nanos: [u64; N]) -> [bool; N] {
        let cache = Cell::new(0);
        nanos.map(|nanos| {
            let time = QuickTime::default();
            let is_hot = time.is_used_up(|| cache.get());
            match is_hot {
                true => time.reset(|nanos| cache.set(nanos)),
                false => _ = time.add(nanos, |nanos| cache.set(nanos)),
            }
            is_hot
        })
    }

    #[test]
    fn given_one_launch_in_each_process_then_only_a_long_one_brings_a_build_in_the_next() {
        assert_eq!(builds([STORED_NANOS; 3]), [false, true, false]);
        assert_eq!(builds([STORED_NANOS - 1; 3]), [false; 3]);
    }

    #[test]
    fn given_a_first_run_just_below_the_limit_then_only_a_far_longer_one_brings_a_build() {
        let nanos = [STORED_NANOS - 1, STORED_NANOS + 1, 2 * STORED_NANOS, 0];
        assert_eq!(builds(nanos), [false, false, false, true]);
    }
}
