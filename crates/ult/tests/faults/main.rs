//! Fails each call to the system that the runtime and the CPU device make, during random traffic.
//! Every command must give the right result or an error, and all must work again afterwards.
//!
//! Each trial is a forked process in which the driver starts afresh, with an empty cache.

mod calls;
mod rounds;

use std::io::Write;
use std::path::PathBuf;

use ferrule_binary::container::{self, Saved};
use ferrule_runtime::compiler::cache::Cache;
use ferrule_runtime::compiler::compiler;
use ferrule_ult::ok;
use ferrule_ult::rig::Program;
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, alarm, fork};

use crate::calls::{History, NAMES, Plan};
use crate::rounds::{Traffic, WORDS};

const ROUNDS: usize = 12;

/// The search for sites ends after this many trials in a row that find none.
const QUIET_TRIALS: usize = 5;

/// Only a trial that hangs takes this long.
const PATIENCE_SECONDS: u32 = 300;

/// Too small for kernels, which then need a stack of the driver's; and ample.
const STACK_BYTES: [usize; 2] = [90 << 10, 8 << 20];

/// `CL_PROGRAM_BINARIES` would not do, since its first answer stands.
fn has_optimised_code(program: &Program) -> bool {
    // SAFETY: a live handle points to its object.
    let program = unsafe { &*program.handle().cast::<ferrule_runtime::program::Program>() };
    let binary = program.executable().unwrap().save();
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

/// Makes the calls that an ordinary start does not: a pinned thread loads the driver, the cache is
/// full, and the compiler's file goes away.
fn hard_times_under(plan: Plan, seed: u64) {
    let cache = PathBuf::from(std::env::var_os("FERRULE_CACHE_DIR").unwrap());
    let installed = cache.with_file_name("ferrulec");
    let built = std::env::current_exe().unwrap().parent().unwrap().with_file_name("ferrulec");
    std::os::unix::fs::symlink(built, &installed).unwrap();
    // SAFETY: the process's other thread only waits for this one.
    unsafe {
        std::env::set_var("FERRULE_COMPILER", &installed);
        std::env::set_var("FERRULE_CACHE_SIZE", "1");
    }
    let filler = Cache::new(cache, u64::MAX / 4);
    filler.write(&[0; 32].into(), &vec![0; 1 << 20]);
    let mut core = CpuSet::new();
    core.set(sched_getcpu().unwrap()).unwrap();
    sched_setaffinity(Pid::from_raw(0), &core).unwrap();
    compiler();
    std::fs::remove_file(installed).unwrap();

    calls::arm(plan);
    let mut traffic = Traffic::new(seed);
    assert!(traffic.round(WORDS[0]).is_ok() || calls::failures() > 0);
    calls::disarm();
    traffic.round(WORDS[0]).unwrap();
}

fn tracing_under(plan: Plan, seed: u64) {
    let trace = PathBuf::from(std::env::var_os("FERRULE_CACHE_DIR").unwrap());
    // SAFETY: the process's other thread only waits for this one.
    unsafe { std::env::set_var("FERRULE_TRACE", &trace) };
    calls::arm(plan);
    ok!(clUnloadCompiler());
    calls::disarm();
    drop(Traffic::new(seed));
    assert!(std::fs::read_to_string(trace).unwrap().contains("clReleaseContext"));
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
    // If the code never comes, the alarm fails the trial.
    while !has_optimised_code(traffic.program.as_ref().unwrap()) {
        traffic.round(WORDS[2]).unwrap();
    }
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
    let mut trial = |run: fn(Plan, u64), plan| {
        let seed = seeds.next().unwrap();
        let passed = passes(STACK_BYTES[seed as usize % 2], move || run(plan, seed));
        assert!(passed, "{plan:?}, seed {seed}; the latest site: {:?}", history.failed().last());
    };
    for run in [traffic_under, hard_times_under, tracing_under] {
        let mut quiet = 0;
        while quiet < QUIET_TRIALS {
            let before = history.failed().len();
            trial(run, Plan::NewSite);
            quiet = if history.failed().len() == before { quiet + 1 } else { 0 };
        }
    }
    let failed = history.failed();
    for &name in NAMES {
        let sites = failed.iter().filter(|&&it| it == name).count();
        println!("{name}: {sites} sites");
        // On one core no thread moves.
        let is_optional = name == "sched_setaffinity";
        assert!(sites > 0 || is_optional, "{name} is no longer intercepted");
        trial(traffic_under, Plan::Outage(name));
    }
    for broken in ["socketpair", "posix_spawnp", "poll"] {
        assert!(passes(STACK_BYTES[1], move || speed_returns_after(broken)), "{broken}");
    }
}
