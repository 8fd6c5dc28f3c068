//! `ferrulec serve`: answers one driver's requests, one at a time.
//!
//! A worker thread with a large stack does the compiling. The main thread watches over it, and ends
//! the process when the driver has gone or a request passes its limits.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::Write;
use std::os::fd::{AsFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use std::{fs, io, panic, thread};

use anyhow::{Context as _, Result};
use ferrule_binary::code::{Target, Variant};
use ferrule_binary::program::Module;
use ferrule_binary::protocol::{self, KernelJob, KernelReply, OVER_LIMIT, Request};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::time::{ClockId, clock_gettime};

use crate::kept::Modules;

/// Bounds how deeply source can nest.
const STACK_BYTES: usize = 256 << 20;
/// How long the process waits for another request.
const IDLE_TIME: Duration = Duration::from_secs(10);
/// The first is sure to come, but the driver may be stopped meanwhile, as by a debugger.
const FIRST_IDLE_TIME: Duration = Duration::from_secs(3600);
/// After a request that leaves it larger than this, the process gives way to a fresh one.
const RETIRE_MEBIBYTES: u64 = 512;
const WATCH_INTERVAL_MS: u8 = 250;

/// What one request may take.
pub struct Limits {
    /// Processor time.
    pub seconds: u64,
    /// Resident memory.
    pub mebibytes: u64,
}

/// The process's processor time when the current request began.
static REQUEST_START: Mutex<Duration> = Mutex::new(Duration::ZERO);

/// Serves the socket that is standard input, and ends the process.
pub fn serve(limits: &Limits) -> Result<()> {
    // SAFETY: no other thread exists yet, and nothing here owns a descriptor. Those past standard
    // error were inherited from the application, which expects that closing its own ends them.
    let socket = unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 16 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        UnixStream::from_raw_fd(0)
    };
    // The driver starts this process with all signals blocked.
    SigSet::empty().thread_set_mask()?;
    // A working folder that stays in use cannot be unmounted.
    std::env::set_current_dir("/")?;
    socket.set_read_timeout(Some(FIRST_IDLE_TIME)).context("standard input is not a socket")?;
    panic::set_hook(Box::new(|panic| quit(1, &format!("internal fault: {panic}"))));
    report_crashes()?;
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES);
        worker.spawn_scoped(scope, || match answer_all(&socket) {
            Ok(()) => quit(0, ""),
            Err(error) => quit(1, &format!("{error:#}")),
        })?;
        watch(&socket, limits)
    })
}

/// The driver is not this process's parent, so it gets no exit status that would name the signal.
fn report_crashes() -> Result<()> {
    /// The standard library's, which reports a stack overflow and else returns.
    static ON_SEGV: OnceLock<SigHandler> = OnceLock::new();
    extern "C" fn report(number: i32, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
        if let (libc::SIGSEGV, Some(SigHandler::SigAction(earlier))) = (number, ON_SEGV.get()) {
            earlier(number, info, context);
        }
        for text in ["\nsignal ", Signal::try_from(number).map_or("", Signal::as_str)] {
            _ = nix::unistd::write(io::stderr(), text.as_bytes());
        }
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(1) }
    }
    let action =
        SigAction::new(SigHandler::SigAction(report), SaFlags::SA_ONSTACK, SigSet::empty());
    use Signal::*;
    for signal in [SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP] {
        // SAFETY: the handler makes only calls that are safe in one.
        let earlier = unsafe { sigaction(signal, &action) }?;
        ON_SEGV.get_or_init(|| earlier.handler());
    }
    Ok(())
}

fn answer_all(mut socket: &UnixStream) -> Result<()> {
    let mut modules = Modules::default();
    while let Ok(message) = protocol::read_frame(socket) {
        *REQUEST_START.lock().expect("a panic ends the process") = processor_time();
        socket.set_read_timeout(Some(IDLE_TIME))?;
        let request = ferrule_binary::decode(&message).context("the request is unreadable")?;
        socket.write_all(&answer(request, &mut modules))?;
        if resident_mebibytes() > RETIRE_MEBIBYTES {
            break;
        }
    }
    Ok(())
}

fn answer(request: Request, modules: &mut Modules) -> Vec<u8> {
    match request {
        Request::Build { job, language, folder } => {
            let folder = Path::new(OsStr::from_bytes(folder));
            protocol::frame(&crate::front::build(&job, &language, folder))
        }
        Request::Generate(job) => protocol::frame(&for_kernel(job, modules, crate::generate)),
        Request::Explain(job, listing, options) => {
            protocol::frame(&for_kernel(job, modules, |module, kernel, target, variant| {
                crate::inspect(module, kernel, target, variant, listing, &options)
            }))
        }
        Request::ListPasses(target) => protocol::frame(&crate::passes(&target)),
    }
}

fn for_kernel<T>(
    job: KernelJob,
    modules: &mut Modules,
    make: impl Fn(&Module, usize, &Target, &Variant) -> Result<T>,
) -> KernelReply<T> {
    let Some(tree) = modules.find(job.hash, job.module.map(Cow::into_owned)) else {
        return KernelReply::LacksModule;
    };
    let made = tree.around(job.kernel);
    match made.and_then(|(module, kernel)| make(module, kernel, &job.target, &job.variant)) {
        Ok(made) => KernelReply::Made(made),
        Err(error) => KernelReply::Refused(format!("{error:#}")),
    }
}

fn watch(socket: &UnixStream, limits: &Limits) -> ! {
    loop {
        // With no event asked for, only a hang-up is reported.
        let mut hang_up = [PollFd::new(socket.as_fd(), PollFlags::empty())];
        if poll(&mut hang_up, WATCH_INTERVAL_MS).is_ok_and(|ready| ready > 0) {
            quit(0, "");
        }
        let start = *REQUEST_START.lock().expect("a panic ends the process");
        let Limits { seconds, mebibytes } = *limits;
        if processor_time().saturating_sub(start).as_secs() >= seconds {
            quit(1, &format!("{OVER_LIMIT} {seconds} s (FERRULE_COMPILER_SECONDS)"));
        }
        if resident_mebibytes() > mebibytes {
            quit(1, &format!("{OVER_LIMIT} {mebibytes} MiB (FERRULE_COMPILER_MEMORY)"));
        }
    }
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}

/// The kernel's own peak figure would include the application that started this process.
fn resident_mebibytes() -> u64 {
    let sizes = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages: Option<u64> = sizes.split(' ').nth(1).and_then(|pages| pages.parse().ok());
    pages.unwrap_or(0) >> 8
}

/// Ends the process without running LLVM's destructors, which the other thread may still need.
fn quit(status: i32, reason: &str) -> ! {
    _ = io::stderr().write_all(reason.as_bytes());
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
