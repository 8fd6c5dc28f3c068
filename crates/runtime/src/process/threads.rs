//! Starts the driver's threads, and finds a stand-in where none can start.
//!
//! A thread that fails to start is *postponed*. Whoever is about to leave the driver or to sleep in
//! it calls [`catch_up`], which tries again and else does the thread's work itself. So no work is
//! stranded, however long the process stays at its limit.

use std::collections::VecDeque;
use std::ffi::{CStr, c_void};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

use super::{Cores, PerProcess};
use crate::sync::Mutex;

const STACK_BYTES: usize = 8 << 20;

/// Who runs a thread's body.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Runner {
    OwnThread,
    /// A thread that has other things to do: the body returns as soon as it would idle.
    StandIn,
}

struct Thread {
    name: &'static CStr,
    body: Box<dyn FnOnce(Runner) + Send>,
}

static POSTPONED: PerProcess<Mutex<VecDeque<Box<Thread>>>> = PerProcess::new();
/// Written under the lock of [`POSTPONED`].
static ANY_POSTPONED: AtomicBool = AtomicBool::new(false);

/// Starts a thread that may use all of the process's cores and takes none of its signals.
pub fn spawn(name: &'static CStr, body: impl FnOnce(Runner) + Send + 'static) {
    if let Err(thread) = start(Box::new(Thread { name, body: Box::new(body) })) {
        let mut postponed = POSTPONED.get(Mutex::default).lock();
        postponed.push_back(thread);
        ANY_POSTPONED.store(true, Relaxed);
    }
}

/// Starts or stands in for the postponed threads. Call it with no lock held.
#[inline]
pub fn catch_up() {
    if ANY_POSTPONED.load(Relaxed) {
        run_postponed();
    }
}

#[cold]
fn run_postponed() {
    let next = || {
        let mut postponed = POSTPONED.get(Mutex::default).lock();
        ANY_POSTPONED.store(postponed.len() > 1, Relaxed);
        postponed.pop_front()
    };
    while let Some(thread) = next() {
        if let Err(thread) = start(thread) {
            thread.run(Runner::StandIn);
        }
    }
}

impl Thread {
    fn run(self, runner: Runner) {
        // The panic has been shown, and must not unwind into C.
        _ = catch_unwind(AssertUnwindSafe(|| (self.body)(runner)));
    }
}

fn start(thread: Box<Thread>) -> Result<(), Box<Thread>> {
    let (name, thread) = (thread.name, Box::into_raw(thread));
    let cores = Cores::of_process();
    let code =
        with_signals_blocked(&asynchronous_signals(), || match create(thread, Some(cores)) {
            // The process has been moved to other cores, or may not choose them.
            libc::EINVAL | libc::EPERM | libc::ENOSYS => create(thread, None),
            code => code,
        });
    if code == 0 {
        return Ok(());
    }
    tracing::warn!("cannot start the thread {name:?}: {}", io::Error::from_raw_os_error(code));
    // SAFETY: no thread has taken the box.
    Err(unsafe { Box::from_raw(thread) })
}

/// All but those of faults, whose handlers must run on the faulting thread.
pub fn asynchronous_signals() -> SigSet {
    use Signal::*;
    let mut signals = SigSet::all();
    [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP].into_iter().for_each(|fault| signals.remove(fault));
    signals
}

/// Runs `action` with this thread's signal mask replaced.
pub fn with_signals_blocked<T>(blocked: &SigSet, action: impl FnOnce() -> T) -> T {
    let before = blocked.thread_swap_mask(SigmaskHow::SIG_SETMASK);
    let result = action();
    // Both calls fail only for an unknown `SigmaskHow`.
    _ = before.and_then(|before| before.thread_set_mask());
    result
}

/// The standard library cannot give a thread its cores before it first runs.
fn create(thread: *mut Thread, cores: Option<&Cores>) -> i32 {
    extern "C" fn main(thread: *mut c_void) -> *mut c_void {
        // SAFETY: `start` gave up this box.
        let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
        _ = nix::sys::prctl::set_name(thread.name);
        thread.run(Runner::OwnThread);
        std::ptr::null_mut()
    }
    // SAFETY: the attributes are initialised before their use, and the mask has the given size.
    unsafe {
        let (mut attributes, mut handle) = std::mem::zeroed();
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, STACK_BYTES);
        libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
        if let Some((size, mask)) = cores.map(Cores::as_raw) {
            libc::pthread_attr_setaffinity_np(&mut attributes, size, mask);
        }
        let code = libc::pthread_create(&mut handle, &attributes, main, thread.cast());
        libc::pthread_attr_destroy(&mut attributes);
        code
    }
}
