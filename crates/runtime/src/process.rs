//! Living in somebody else's process: threads and `fork`.

use std::marker::PhantomData;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

static GENERATION: AtomicU32 = AtomicU32::new(1);

/// A nonzero number that differs in a forked child, where none of the driver's threads exist.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

/// Makes [`generation`] follow forks from now on.
pub(crate) fn follow_forks() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler is async-signal-safe, and the library is never unloaded.
    REGISTERED.call_once(|| unsafe {
        nix::libc::pthread_atfork(None, None, Some(in_child));
    });
}

/// Starts a thread that takes none of the signals sent to the process.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let mut blocked = SigSet::all();
    // The application's handlers for faults must still run on the faulting thread.
    for fault in [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGTRAP]
    {
        blocked.remove(fault);
    }
    let before = blocked.thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let spawned = std::thread::Builder::new().name(name.to_owned()).stack_size(8 << 20).spawn(body);
    before.thread_set_mask()?;
    spawned.map(drop)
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
