//! Counts the time that a kernel spends in quick code, in this process and through the cache in earlier ones.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// A kernel that is launched again after this much time gets optimised code. That is far less than a
/// build takes, since a kernel that has come so far usually goes on.
const BUDGET_NANOS: u64 = 2_000_000;

/// A process that stays below the budget passes on only this share of its time. Such kernels are then
/// built once they have lost about as much as a build takes.
const SHARE_PASSED_ON: u64 = 16;

/// The time goes into the cache in steps of this, which keeps the writes few.
const STEP_NANOS: u64 = BUDGET_NANOS / 4;

#[derive(Default)]
pub struct QuickTime {
    own: AtomicU64,
    /// What earlier processes have passed on.
    inherited: AtomicU64,
    has_inherited: AtomicBool,
}

impl QuickTime {
    pub fn own(&self) -> u64 {
        self.own.load(Relaxed)
    }

    /// `read` gives what was last stored.
    pub fn is_used_up(&self, read: impl FnOnce() -> u64) -> bool {
        if !self.has_inherited.swap(true, Relaxed) {
            self.inherited.store(read(), Relaxed);
        }
        self.own().max(self.inherited()) >= BUDGET_NANOS
    }

    fn inherited(&self) -> u64 {
        self.inherited.load(Relaxed)
    }

    /// Returns this process's sum.
    pub fn add(&self, nanos: u64, store: impl FnOnce(u64)) -> u64 {
        let before = self.own.fetch_add(nanos, Relaxed);
        let sum = before + nanos;
        if before < BUDGET_NANOS && sum / STEP_NANOS > before / STEP_NANOS {
            store(self.inherited() + if sum < BUDGET_NANOS { sum / SHARE_PASSED_ON } else { sum });
        }
        sum
    }

    /// Starts again, for the launches that the next optimised code will not suit.
    pub fn reset(&self, store: impl FnOnce(u64)) {
        let inherited = self.inherited.swap(0, Relaxed);
        if self.own.swap(0, Relaxed) >= STEP_NANOS || inherited > 0 {
            store(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The processes that run a single launch in quick code, before one finds the budget used up.
    fn quick_runs(nanos: u64) -> usize {
        let cache = Cell::new(0);
        let runs_quick_code = |_: &u32| {
            let time = QuickTime::default();
            let is_hot = time.is_used_up(|| cache.get());
            match is_hot {
                true => time.reset(|nanos| cache.set(nanos)),
                false => _ = time.add(nanos, |nanos| cache.set(nanos)),
            }
            !is_hot
        };
        let runs = (0..1000).take_while(runs_quick_code).count();
        assert_eq!(cache.get(), 0);
        runs
    }

    #[test]
    fn given_one_launch_in_each_process_then_its_length_decides_when_the_kernel_is_built() {
        assert_eq!(quick_runs(10_000_000), 1);
        assert_eq!(quick_runs(1_000_000), 32);
        assert_eq!(quick_runs(10_000), 1000);
    }
}
