//! Processes that the application does not see as its children.
//!
//! A child of ours would raise SIGCHLD and turn up in the application's `wait`. A process made by
//! `clone` without an exit signal does neither, but `exec` makes it an ordinary child again. So such
//! a process starts the program and ends at once, and the system's `init` adopts the orphan.

use std::ffi::c_void;
use std::io;
use std::process::Command;

use nix::errno::Errno;
use nix::sys::signal::{SigSet, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::{Pid, getpgid};

use super::with_signals_blocked;

const STACK_BYTES: usize = 96 << 10;

/// Leads a process group of its own, and starts with all signals blocked.
pub(crate) struct Detached {
    /// Unknown under tools that run the go-between in a copy of our memory, as Valgrind does.
    id: Option<Pid>,
    /// The application is itself the one that adopts orphans, as process 1 of a container is.
    is_adopted: bool,
}

struct SpawnRequest<'a> {
    command: &'a mut Command,
    outcome: io::Result<Option<Pid>>,
}

impl Detached {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        extern "C" fn go_between(request: *mut c_void) -> i32 {
            // SAFETY: the thread that owns the request is suspended until this process ends.
            let request = unsafe { &mut *request.cast::<SpawnRequest>() };
            // The standard library does this with `posix_spawn`, which copies no address space.
            let child = request.command.spawn();
            request.outcome = child.map(|child| Some(Pid::from_raw(child.id() as i32)));
            0
        }
        // A Ctrl-C that the application survives must not end it.
        std::os::unix::process::CommandExt::process_group(command, 0);
        let mut stack = Vec::<u128>::new();
        stack.try_reserve_exact(STACK_BYTES / size_of::<u128>())?;
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let mut request = SpawnRequest { command, outcome: Ok(None) };
        let argument = (&raw mut request).cast();
        with_signals_blocked(&SigSet::all(), || {
            // SAFETY: the stack and the request outlive the go-between. It stands in for this thread,
            // whose thread-local storage it uses, and no signal handler can run in it.
            let id = unsafe {
                libc::clone(go_between, top.cast(), libc::CLONE_VM | libc::CLONE_VFORK, argument)
            };
            match Errno::result(id) {
                Ok(id) => _ = waitpid(Pid::from_raw(id), Some(WaitPidFlag::__WCLONE)),
                // Emulators and sandboxes may know only the usual kinds of `clone`.
                Err(Errno::EINVAL | Errno::EPERM | Errno::ENOSYS) => _ = go_between(argument),
                Err(error) => return Err(error),
            }
            Ok(())
        })?;
        let id = request.outcome?;
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        Ok(Self { id, is_adopted: id.is_some_and(|id| waitid(Id::Pid(id), peek).is_ok()) })
    }

    pub fn has_ended(&self) -> bool {
        self.collect(Some(WaitPidFlag::WNOHANG));
        self.id.is_some_and(|id| kill(id, None) == Err(Errno::ESRCH))
    }

    /// Leaves no zombie of a process that has been told to end.
    pub fn await_if_adopted(&self) {
        self.collect(None);
    }

    fn collect(&self, flags: Option<WaitPidFlag>) {
        // The application may have collected it, and the number may name another of its children.
        if let Some(id) = self.id.filter(|&id| self.is_adopted && getpgid(Some(id)) == Ok(id)) {
            while waitpid(id, flags) == Err(Errno::EINTR) {}
        }
    }
}
