//! Locks for the scheduler. Another thread's `fork` waits until they are free, so they work in the
//! child. They ignore poisoning, since a panic ends at the API's boundary.
//!
//! The model tests compile the scheduler against loom's forms of what is named here.

use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
pub use std::sync::{OnceLock, atomic};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::time::TimeSpec;

use crate::process::NoFork;

#[derive(Debug, Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    /// Is dropped before a fork may go ahead.
    guard: std::sync::MutexGuard<'a, T>,
    _no_fork: NoFork,
    mutex: &'a Mutex<T>,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let _no_fork = NoFork::new();
        let guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        MutexGuard { guard, _no_fork, mutex: self }
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let _no_fork = NoFork::new();
        Some(MutexGuard { guard: self.0.try_lock().ok()?, _no_fork, mutex: self })
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// The standard library's would take the lock again behind the back of [`NoFork`]. The futex counts
/// notifications, so one that comes between unlocking and sleeping is not missed.
#[derive(Debug, Default)]
pub struct Condvar(AtomicU32);

impl Condvar {
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.sleep(guard, None).0
    }

    /// Also says whether the time ran out.
    pub fn wait_for<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Duration,
    ) -> (MutexGuard<'a, T>, bool) {
        self.sleep(guard, Some(limit.into()))
    }

    pub fn notify_one(&self) {
        self.notify(1);
    }

    pub fn notify_all(&self) {
        self.notify(i32::MAX as u32);
    }

    fn sleep<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Option<TimeSpec>,
    ) -> (MutexGuard<'a, T>, bool) {
        let (mutex, seen) = (guard.mutex, self.0.load(Relaxed));
        drop(guard);
        let timed_out = self.futex(libc::FUTEX_WAIT, seen, limit) == Err(Errno::ETIMEDOUT);
        (mutex.lock(), timed_out)
    }

    fn notify(&self, threads: u32) {
        self.0.fetch_add(1, Relaxed);
        _ = self.futex(libc::FUTEX_WAKE, threads, None);
    }

    fn futex(&self, operation: i32, value: u32, limit: Option<TimeSpec>) -> nix::Result<i64> {
        let limit: Option<&libc::timespec> = limit.as_ref().map(AsRef::as_ref);
        let limit = limit.map_or(std::ptr::null(), std::ptr::from_ref);
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word and the limit outlive the call.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, limit)
        })
    }
}
