//! Makes `fork` find every lock of the driver free.
//!
//! Each thread counts the locks that it holds. A thread that forks first closes a gate to threads
//! that hold none, and goes ahead once all counts are zero. Locking is frequent and forking rare, so
//! the counts are plain stores, and the forking thread pays for the memory barrier.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, compiler_fence};
use std::time::{Duration, Instant};

/// A lock can be held for the length of a build. After this the fork goes ahead regardless.
const FORK_PATIENCE: Duration = Duration::from_secs(10);
/// Another fork handler may want a lock of the application that a thread at the gate holds.
const GATE_PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(100);

static GENERATION: AtomicU32 = AtomicU32::new(1);

/// The thread that has closed the gate, or 0.
static FORKING: AtomicUsize = AtomicUsize::new(0);

/// Threads beyond these go uncounted.
static COUNTS: [Count; 1024] = [const { Count::unclaimed() }; _];
/// How many of [`COUNTS`] have ever been claimed.
static COUNTS_USED: AtomicUsize = AtomicUsize::new(0);

#[repr(align(64))]
struct Count {
    locks: AtomicU32,
    is_claimed: AtomicBool,
}

/// Gives the thread's count back when the thread ends.
struct Claim;

thread_local! {
    static OWN: Cell<Option<&'static Count>> = const { Cell::new(None) };
    static CLAIM: Claim = const { Claim };
}

impl Count {
    const fn unclaimed() -> Self {
        Self { locks: AtomicU32::new(0), is_claimed: AtomicBool::new(false) }
    }

    #[cold]
    fn claim() -> Option<&'static Self> {
        CLAIM.try_with(|_| {}).ok()?;
        let take =
            |count: &Self| !count.is_claimed.load(Relaxed) && !count.is_claimed.swap(true, SeqCst);
        let index = COUNTS.iter().position(take)?;
        COUNTS_USED.fetch_max(index + 1, SeqCst);
        OWN.set(Some(&COUNTS[index]));
        OWN.get()
    }

    fn of_other_threads() -> impl Iterator<Item = &'static Self> {
        let is_own = |count| OWN.get().is_some_and(|own| std::ptr::eq(own, count));
        let used = COUNTS[..COUNTS_USED.load(SeqCst)].iter();
        used.filter(move |&count| count.is_claimed.load(SeqCst) && !is_own(count))
    }

    #[cold]
    fn wait_at_gate(&self) {
        let began = Instant::now();
        while ![0, this_thread()].contains(&FORKING.load(SeqCst)) && began.elapsed() < GATE_PATIENCE
        {
            self.locks.store(0, SeqCst);
            std::thread::sleep(PAUSE);
            self.locks.store(1, SeqCst);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        OWN.take().inspect(|count| count.is_claimed.store(false, Release));
    }
}

/// Holds off other threads' forks until it is dropped, by the thread that made it.
pub(crate) struct NoFork(Option<&'static Count>);

impl NoFork {
    #[inline]
    pub fn new() -> Self {
        let count = OWN.get().or_else(Count::claim);
        if let Some(count) = count {
            let held = count.locks.load(Relaxed);
            count.locks.store(held + 1, Relaxed);
            // Pairs with `barrier_on_all_threads`.
            compiler_fence(SeqCst);
            if held == 0 && FORKING.load(Acquire) != 0 {
                count.wait_at_gate();
            }
        }
        Self(count)
    }
}

impl Drop for NoFork {
    #[inline]
    fn drop(&mut self) {
        if let Some(count) = self.0 {
            count.locks.store(count.locks.load(Relaxed) - 1, Release);
        }
    }
}

/// A nonzero number that differs in a forked child, where none of the driver's threads exist.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Installs the handlers for all later forks.
pub(crate) fn follow_forks() {
    static REGISTERED: Once = Once::new();
    // SAFETY: the handlers take no lock and allocate nothing, and the library is never unloaded.
    REGISTERED.call_once(|| unsafe {
        libc::pthread_atfork(Some(close_gate), Some(open_gate), Some(begin_child));
    });
}

extern "C" fn close_gate() {
    let began = Instant::now();
    while began.elapsed() < FORK_PATIENCE {
        if FORKING.compare_exchange(0, this_thread(), SeqCst, Relaxed).is_ok() {
            if Count::of_other_threads().next().is_some() {
                barrier_on_all_threads();
            }
            for _ in 0..10 {
                if Count::of_other_threads().all(|count| count.locks.load(SeqCst) == 0) {
                    return;
                }
                std::thread::sleep(PAUSE);
            }
            // A thread that holds a lock may be waiting for one that stands at the gate.
            open_gate();
        }
        std::thread::sleep(10 * PAUSE);
    }
}

extern "C" fn open_gate() {
    _ = FORKING.compare_exchange(this_thread(), 0, SeqCst, Relaxed);
}

extern "C" fn begin_child() {
    GENERATION.fetch_add(1, Relaxed);
    for count in Count::of_other_threads() {
        count.locks.store(0, Relaxed);
        count.is_claimed.store(false, Relaxed);
    }
    FORKING.store(0, Release);
}

fn barrier_on_all_threads() {
    let commands =
        [libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED];
    for command in commands {
        // SAFETY: the call touches no memory. Where it is refused, a store that is a few
        // nanoseconds old can go unseen.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    }
}

fn this_thread() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}
