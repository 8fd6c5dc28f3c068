//! Fails each call to the system that the runtime and the CPU device make, during random traffic.
//! Every command must give the right result or an error, and all must work again afterwards.
//!
//! Each trial is a forked process in which the driver starts afresh, with an empty cache.

mod calls;
mod rounds;

use std::io::Write;
use std::ptr::null_mut;

use ferrule_binary::container::{self, Saved};
use ferrule_runtime::compiler::compiler;
use ferrule_ult::api::*;
use ferrule_ult::rig::Program;
use ferrule_ult::{ok, query};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, alarm, fork};

use crate::calls::{COMPILER, History, NAMES, Plan};
use crate::rounds::{Traffic, WORDS};

const ROUNDS: usize = 12;

/// The search for sites ends after this many trials in a row that find none.
const QUIET_TRIALS: usize = 5;

/// Only a trial that hangs takes this long.
const PATIENCE_SECONDS: u32 = 300;

/// Too small for kernels, which then need a stack of the driver's; and ample.
const STACK_BYTES: [usize; 2] = [90 << 10, 8 << 20];

fn has_optimised_code(program: &Program) -> bool {
    let size = query!(clGetProgramInfo(program.handle(), CL_PROGRAM_BINARY_SIZES) as usize);
    let mut binary = vec![0_u8; size];
    let mut place = binary.as_mut_ptr();
    let place = (&raw mut place).cast();
    ok!(clGetProgramInfo(program.handle(), CL_PROGRAM_BINARIES, 8, place, null_mut()));
    matches!(container::load(&binary, compiler().id()),
        Ok(Saved::Native { codes, .. }) if codes.iter().any(|code| !code.0.variant.quick))
}

fn traffic_under(plan: Plan, seed: u64) {
    calls::arm(plan);
    let mut traffic = Traffic::new(seed);
    for round in 0..ROUNDS {
        let before = calls::failures();
        let outcome = traffic.random_round();
        assert!(outcome.is_ok() || calls::failures() > before, "round {round} gave {outcome:?}");
    }
    calls::disarm();
    if calls::failures() > 0 {
        WORDS.into_iter().for_each(|words| traffic.round(words).unwrap());
    }
}

/// Quick code would hide that the compiler is never asked again.
fn speed_returns_after(broken: &'static str) {
    let mut traffic = Traffic::new(0);
    traffic.round(WORDS[1]).unwrap();
    ok!(clUnloadCompiler());
    calls::arm(Plan::Outage(broken));
    traffic.round(WORDS[2]).unwrap();
    calls::disarm();
    assert!(calls::failures() > 0);
    let entries =
        || ferrule_runtime::compiler::cache::Cache::configured().unwrap().usage().unwrap();
    let before = entries();
    while entries() == before {
        traffic.round(WORDS[2]).unwrap();
    }
    assert!(has_optimised_code(traffic.program.as_ref().unwrap()));
}

/// Says whether `body` ended well, in a process of its own.
fn passes(stack_bytes: usize, body: impl FnOnce() + Send + 'static) -> bool {
    let cache = tempfile::tempdir().unwrap();
    // SAFETY: this is the only test here, and the harness's thread just waits for it.
    let child = match unsafe { fork() }.unwrap() {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            // SAFETY: the child has one thread.
            unsafe {
                std::env::set_var("FERRULE_CACHE_DIR", cache.path().join("cache"));
                std::env::set_var("FERRULE_GPU", "0");
            }
            std::panic::set_hook(Box::new(|panic| {
                calls::disarm();
                _ = writeln!(std::io::stderr(), "{panic}");
                std::process::abort();
            }));
            alarm::set(PATIENCE_SECONDS);
            let thread = std::thread::Builder::new().stack_size(stack_bytes).spawn(body);
            std::process::exit(thread.unwrap().join().is_err().into());
        }
    };
    waitpid(child, None) == Ok(WaitStatus::Exited(child, 0))
}

#[test]
fn a_failed_call_gives_an_error_or_the_right_result_and_leaves_no_trace() {
    let (history, mut seeds) = (History::shared(), 0_u64..);
    let mut trial = |plan| {
        let seed = seeds.next().unwrap();
        let passed = passes(STACK_BYTES[seed as usize % 2], move || traffic_under(plan, seed));
        assert!(passed, "{plan:?}, seed {seed}; the latest site: {:?}", history.failed().last());
    };
    let mut quiet = 0;
    while quiet < QUIET_TRIALS {
        let before = history.failed().len();
        trial(Plan::NewSite);
        quiet = if history.failed().len() == before { quiet + 1 } else { 0 };
    }
    let failed = history.failed();
    for &name in NAMES {
        println!("{name}: {} sites", failed.iter().filter(|&&it| it == name).count());
        trial(Plan::Outage(name));
    }
    for name in ["pthread_create", "mmap", "mmap64", "posix_memalign", "openat", "clone", COMPILER]
    {
        assert!(failed.contains(&name), "{name} is no longer intercepted");
    }
    for broken in ["socketpair", "posix_spawnp", "poll"] {
        assert!(passes(STACK_BYTES[1], move || speed_returns_after(broken)), "{broken}");
    }
}
