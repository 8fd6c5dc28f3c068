//! `ferrule_runtime::sync` on loom.

use std::time::Duration;

pub use loom::sync::{MutexGuard, atomic};

/// Runs `test` in every interleaving with up to this many preemptions, or `LOOM_MAX_PREEMPTIONS`.
pub fn explore(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(test);
}

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

#[derive(Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap()
    }

    /// The time runs out at once, so that idle threads end.
    pub fn wait_for<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        _: Duration,
    ) -> (MutexGuard<'a, T>, bool) {
        (guard, true)
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// The flag shows loom what the standard cell synchronises.
pub struct OnceLock<T>(std::sync::OnceLock<T>, atomic::AtomicBool);

impl<T> OnceLock<T> {
    pub fn new() -> Self {
        Self(std::sync::OnceLock::new(), atomic::AtomicBool::new(false))
    }

    pub fn get(&self) -> Option<&T> {
        self.1.load(atomic::Ordering::Acquire).then(|| self.0.get()).flatten()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let value = self.0.get_or_init(make);
        self.1.store(true, atomic::Ordering::Release);
        value
    }
}
