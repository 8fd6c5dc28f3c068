//! Stands between the driver and the C library, and fails the calls that a [`Plan`] names.
//!
//! The driver and the standard library are linked into this executable, so its functions take the
//! place of the C library's for them. A *site* is a call together with the stack that led to it.

use std::ffi::c_void;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};

use nix::errno::Errno::{self, *};
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};

/// Deep enough to tell the driver's callers of one function of the standard library apart.
const SITE_FRAMES: usize = 10;

/// Not a call: the compiler is killed while the driver waits for its reply.
const COMPILER: &str = "the compiler";

#[derive(Clone, Copy, Debug)]
pub enum Plan {
    /// Fails one call: the first whose site no earlier trial has failed.
    NewSite,
    /// Fails every call of this name.
    Outage(&'static str),
}

/// Lies in memory that all trials share.
pub struct History {
    sites: [AtomicU64; 4096],
    /// The name of the call that failed at each site, as an index into [`NAMES`].
    names: [AtomicUsize; 4096],
    count: AtomicUsize,
}

impl History {
    pub fn shared() -> &'static Self {
        static HISTORY: OnceLock<&History> = OnceLock::new();
        HISTORY.get_or_init(|| {
            let (size, flags) = (size_of::<Self>(), libc::MAP_SHARED | libc::MAP_ANONYMOUS);
            let access = libc::PROT_READ | libc::PROT_WRITE;
            // SAFETY: all zeros are a valid history, and the mapping is never removed.
            unsafe { &*libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0).cast() }
        })
    }

    /// The calls that have been failed so far, one for each site.
    pub fn failed(&self) -> Vec<&'static str> {
        self.names[..self.count.load(SeqCst)].iter().map(|name| NAMES[name.load(SeqCst)]).collect()
    }
}

static PLAN: OnceLock<Plan> = OnceLock::new();
static IS_ARMED: AtomicBool = AtomicBool::new(false);
static FAILURES: AtomicUsize = AtomicUsize::new(0);
static LATEST_COMPILER: AtomicI32 = AtomicI32::new(0);

/// Once in a process.
pub fn arm(plan: Plan) {
    PLAN.set(plan).unwrap();
    IS_ARMED.store(true, SeqCst);
}

pub fn disarm() {
    IS_ARMED.store(false, SeqCst);
}

/// How many calls have been failed in this process.
pub fn failures() -> usize {
    FAILURES.load(SeqCst)
}

fn must_fail(name: &'static str) -> bool {
    let fails = IS_ARMED.load(SeqCst)
        && match *PLAN.get().unwrap() {
            Plan::Outage(broken) => broken == name,
            Plan::NewSite => claim_site(name),
        };
    FAILURES.fetch_add(fails.into(), SeqCst);
    fails
}

#[inline(never)]
fn claim_site(name: &'static str) -> bool {
    let (mut frames, mut hasher) =
        ([std::ptr::null_mut::<c_void>(); SITE_FRAMES], DefaultHasher::new());
    // SAFETY: the size is that of the array.
    unsafe { libc::backtrace(frames.as_mut_ptr(), SITE_FRAMES as i32) };
    (name, frames).hash(&mut hasher);
    let (history, site) = (History::shared(), hasher.finish());
    let known = &history.sites[..history.count.load(SeqCst)];
    if known.iter().any(|known| known.load(SeqCst) == site) || !IS_ARMED.swap(false, SeqCst) {
        return false;
    }
    history.sites[known.len()].store(site, SeqCst);
    history.names[known.len()].store(NAMES.iter().position(|it| *it == name).unwrap(), SeqCst);
    history.count.fetch_add(1, SeqCst);
    true
}

fn minus_one(error: Errno) -> usize {
    error.set();
    usize::MAX
}

fn null(error: Errno) -> usize {
    error.set();
    0
}

fn code(error: Errno) -> usize {
    error as usize
}

type Arguments = [usize; 6];

fn can_fail(name: &str, arguments: Arguments) -> bool {
    // Small buffers have this alignment. Where the rest of the heap runs out, Rust aborts.
    name != "posix_memalign" || arguments[1] == 256
}

fn after(name: &str, arguments: Arguments, result: usize) {
    if name == "posix_spawnp" && result as i32 == 0 {
        // SAFETY: the call has stored the new process's id there.
        LATEST_COMPILER.store(unsafe { *(arguments[0] as *const i32) }, SeqCst);
    }
    let compiler = Pid::from_raw(LATEST_COMPILER.load(SeqCst));
    if name == "send" && getpgid(Some(compiler)) == Ok(compiler) && must_fail(COMPILER) {
        _ = kill(compiler, Signal::SIGKILL);
    }
}

/// All of these take up to six integers or pointers, which travel in the same registers.
macro_rules! intercept {
    ($($name:ident: $failure:expr,)*) => {
        pub const NAMES: &[&str] = &[COMPILER, $(stringify!($name)),*];
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
                static REAL: AtomicUsize = AtomicUsize::new(0);
                let (name, arguments) = (stringify!($name), [a, b, c, d, e, f]);
                if can_fail(name, arguments) && must_fail(name) {
                    return $failure;
                }
                // SAFETY: the C library has this function, and gets what its caller passed.
                let result = unsafe {
                    if REAL.load(SeqCst) == 0 {
                        let symbol = concat!(stringify!($name), "\0").as_ptr().cast();
                        REAL.store(libc::dlsym(libc::RTLD_NEXT, symbol) as usize, SeqCst);
                    }
                    let real: unsafe extern "C" fn(usize, ...) -> usize = std::mem::transmute(REAL.load(SeqCst));
                    real(a, b, c, d, e, f)
                };
                after(name, arguments, result);
                result
            }
        )*
    };
}

intercept! {
    pthread_create: code(EAGAIN),
    pthread_getattr_np: code(ENOMEM),
    sched_getaffinity: minus_one(EPERM),
    sched_setaffinity: minus_one(EPERM),

    mmap: minus_one(ENOMEM),
    mmap64: minus_one(ENOMEM),
    mprotect: minus_one(ENOMEM),
    mremap: minus_one(ENOMEM),
    madvise: minus_one(EINVAL),
    posix_memalign: code(ENOMEM),
    getrlimit: minus_one(EPERM),

    open64: minus_one(EMFILE),
    openat: minus_one(EMFILE),
    opendir: null(EMFILE),
    socketpair: minus_one(EMFILE),
    memfd_create: minus_one(EMFILE),
    fcntl: minus_one(EMFILE),
    fstat: minus_one(ENOMEM),
    statx: minus_one(ENOMEM),
    getcwd: null(ENOENT),
    mkdir: minus_one(ENOSPC),
    read: minus_one(EIO),
    ftruncate64: minus_one(EIO),
    flock: minus_one(ENOLCK),
    unlinkat: minus_one(EIO),
    write: minus_one(ENOSPC),
    lseek64: minus_one(EIO),
    futimens: minus_one(EROFS),
    renameat: minus_one(ENOSPC),

    clone: minus_one(EAGAIN),
    posix_spawnp: code(EAGAIN),
    send: minus_one(ENOBUFS),
    poll: minus_one(ENOMEM),
    shutdown: minus_one(ENOBUFS),
}
