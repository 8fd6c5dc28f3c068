//! Descriptors that close in a forked child.
//!
//! A GPU's channels and memory live until the last copy of their descriptor is closed. A child that
//! outlived its parent would keep them, and the work in them.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use nix::errno::Errno;

use crate::Fd;

/// Locked while a descriptor opens or closes, and across a fork, so that a child's list is exact.
static OPEN: Mutex<Vec<Fd>> = Mutex::new(Vec::new());

thread_local!(static FORKING: Cell<Option<MutexGuard<'static, Vec<Fd>>>> = const { Cell::new(None) });

fn lock() -> MutexGuard<'static, Vec<Fd>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    // A thread that forks while it ends has nowhere to keep the lock.
    _ = FORKING.try_with(|held| held.set(Some(lock())));
}

extern "C" fn in_parent() {
    _ = FORKING.try_with(Cell::take);
}

extern "C" fn in_child() {
    if let Ok(Some(mut open)) = FORKING.try_with(Cell::take) {
        open.drain(..).for_each(|fd| _ = nix::unistd::close(fd));
    }
}

pub fn open(open: impl FnOnce() -> Result<Fd, Errno>) -> Result<Fd, Errno> {
    static REGISTERED: Once = Once::new();
    // SAFETY: the child's handler only closes descriptors, and the library is never unloaded.
    REGISTERED.call_once(|| unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    });
    let mut all = lock();
    open().inspect(|&fd| all.push(fd))
}

pub fn close(fd: Fd) {
    let mut all = lock();
    all.retain(|&other| other != fd);
    // The descriptor is gone even if `close` reports an error.
    _ = nix::unistd::close(fd);
}

#[test]
fn a_forked_child_has_none_of_the_open_nodes() {
    use crate::{Linux, Os};
    use nix::sys::wait::{WaitStatus, waitpid};

    // SAFETY: the call only reads the descriptor's flags.
    let is_open = |fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } >= 0;
    let [closed, kept] = [(); 2].map(|()| Linux.open("/dev/null".as_ref()).unwrap());
    // SAFETY: the first descriptor is ours, and its number then goes to one of the application's.
    let applications = unsafe {
        Linux.close(closed);
        libc::dup(kept)
    };
    // SAFETY: the child makes only async-signal-safe calls.
    let child = match unsafe { libc::fork() } {
        // SAFETY: as above.
        0 => unsafe { libc::_exit((is_open(kept) || !is_open(applications)).into()) },
        child => nix::unistd::Pid::from_raw(child),
    };
    assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
    assert!(is_open(kept));
}
