//! Living in somebody else's process: its threads, cores, descriptors and forks.

mod cores;
mod descriptor;
mod detached;
mod fork;
mod threads;

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

pub use self::cores::Cores;
pub use self::descriptor::{KeptFile, memory_file};
pub(crate) use self::descriptor::{check_file_size, past_standard_streams};
pub(crate) use self::detached::Detached;
pub use self::fork::generation;
pub(crate) use self::fork::{NoFork, follow_forks};
pub use self::threads::{Runner, asynchronous_signals, catch_up, spawn, with_signals_blocked};

/// Writes a line to standard error. Unlike `eprintln!`, it takes a closed one for no fault.
pub fn complain(message: std::fmt::Arguments) {
    _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("ferrule: {message}\n").as_bytes(),
    );
}

/// 4 KiB on x86-64, and up to 64 KiB on AArch64.
pub fn page_bytes() -> usize {
    // SAFETY: `sysconf` takes any name.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Whether kernels that have debug information should get code for a debugger.
pub fn is_debugged() -> bool {
    let is_traced = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        status
            .lines()
            .any(|line| line.strip_prefix("TracerPid:").is_some_and(|it| it.trim() != "0"))
    };
    crate::settings::settings().debug.unwrap_or_else(is_traced)
}

/// A value that is made on first use, and again in a forked child. The parent's is abandoned there,
/// with whatever locks its threads held.
pub struct PerProcess<T>(AtomicPtr<(u32, T)>, PhantomData<T>);

impl<T: Send + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    #[inline]
    pub fn get(&self, make: impl FnOnce() -> T) -> &T {
        let seen = self.0.load(Ordering::Acquire);
        // SAFETY: a published value is freed only with `self`.
        match unsafe { seen.as_ref() } {
            Some((made_in, value)) if *made_in == generation() => value,
            _ => self.replace(seen, make()),
        }
    }

    #[cold]
    fn replace(&self, seen: *mut (u32, T), value: T) -> &T {
        let fresh = Box::into_raw(Box::new((generation(), value)));
        let swapped = self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
        let winner = swapped.map_or_else(|other| other, |_| fresh);
        if winner != fresh {
            // SAFETY: `fresh` was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
        // SAFETY: a published value is freed only with `self`.
        unsafe { &(*winner).1 }
    }
}

impl<T: Send + Sync> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let value = *self.0.get_mut();
        // SAFETY: the pointer is null or came from a box, and nobody else can reach it now.
        unsafe {
            if value.as_ref().is_some_and(|value| value.0 == generation()) {
                drop(Box::from_raw(value));
            }
        }
    }
}
