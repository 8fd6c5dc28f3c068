//! The driver as a guest in a process. Each test runs alone in a copy of this executable.

use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;

use ferrule_runtime::process::Cores;
use ferrule_ult::api::*;
use ferrule_ult::process::{alone, alone_with};
use ferrule_ult::rig::Rig;
use ferrule_ult::{code, ok, query};
use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, alarm, fork};

use crate::support::{Event, Machine, PATIENCE, native, threads};

/// Runs `body` in a forked child, and expects it to return true.
fn in_child(body: impl FnOnce() -> bool) {
    // SAFETY: the other threads only use the driver, which is what is tested.
    match unsafe { fork() }.unwrap() {
        ForkResult::Child => {
            alarm::set(PATIENCE.as_secs() as u32);
            std::process::exit(i32::from(!body()))
        }
        ForkResult::Parent { child } => {
            assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)))
        }
    }
}

const COUNT: &str = "kernel void k(global uint* o) { o[get_global_id(0)] += STEP; }";

/// Builds a program, and checks what its kernel does.
fn build_and_run(rig: &Rig, step: u32) -> bool {
    let buffer = rig.zeros::<u32>(64);
    rig.launch(&rig.build(COUNT, &format!("-D STEP={step}")).kernel("k", &[&buffer]), &[64], &[]);
    rig.read(&buffer) == [step; 64]
}

/// The cores of a worker.
fn worker_cores(rig: &Rig) -> Cores {
    let (sender, receiver) = channel();
    native(rig, &[], move || sender.send(Cores::of_thread(0).unwrap()).unwrap());
    ok!(clFlush(rig.queue.0));
    receiver.recv().unwrap()
}

#[test]
fn small_work_starts_no_thread() {
    alone(|| {
        let (before, rig) = (threads(), Rig::cpu());
        let buffer = rig.zeros::<u32>(64);
        Event::fill(&rig, buffer.handle(), 0..64, 3, &[]);
        assert_eq!((rig.read(&buffer)[63], threads()), (3, before));
    });
}

#[test]
fn workers_take_no_signals_and_the_caller_s_mask_stays() {
    let (rig, (sender, receiver)) = (Rig::cpu(), channel());
    let before = SigSet::thread_get_mask().unwrap();
    native(&rig, &[], move || sender.send(SigSet::thread_get_mask().unwrap()).unwrap());
    ok!(clFlush(rig.queue.0));
    let mask = receiver.recv().unwrap();
    assert!(mask.contains(Signal::SIGINT) && !mask.contains(Signal::SIGSEGV));
    assert_eq!(SigSet::thread_get_mask().unwrap(), before);
    rig.finish();
}

#[test]
fn a_forked_child_uses_the_cpu_and_is_refused_the_parent_s_gpu() {
    alone(|| {
        let machine = Machine::with_gpus(1);
        let [gpu, cpu] = [0, 1].map(|index| Rig::new(&[machine.devices[index]]));
        let buffer = cpu.zeros::<u32>(1 << 22);
        let fill = |value| {
            let gate = Event::user(&cpu);
            let done = Event::fill(&cpu, buffer.handle(), 0..1 << 22, value, &[&gate]);
            gate.set(CL_COMPLETE);
            done.wait() == CL_SUCCESS && cpu.read(&buffer).iter().all(|&word| word == value)
        };
        assert!(fill(1));
        in_child(|| fill(2) && code!(clFinish(gpu.queue.0)) == CL_OUT_OF_RESOURCES);
        assert!(fill(3));
    });
}

#[test]
fn a_command_that_ran_during_a_fork_fails_in_the_child_and_does_not_delay_an_exit() {
    alone(|| {
        let (rig, (sender, receiver)) = (Rig::cpu(), channel());
        let endless = native(&rig, &[], move || {
            sender.send(()).unwrap();
            loop {
                std::thread::park();
            }
        });
        ok!(clFlush(rig.queue.0));
        receiver.recv().unwrap();
        in_child(|| endless.wait() == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        std::process::exit(0);
    });
}

#[test]
fn a_fork_at_any_moment_finds_the_locks_free() {
    alone(|| {
        let (rig, is_over) = (Rig::cpu(), AtomicBool::new(false));
        let buffer = rig.zeros::<u32>(64);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(SeqCst) {
                    Event::fill(&rig, buffer.handle(), 0..64, 1, &[]);
                }
            });
            (0..100).for_each(|_| in_child(|| rig.read(&buffer).len() == 64));
            is_over.store(true, SeqCst);
        });
    });
}

#[test]
fn a_fork_during_a_build_leaves_the_child_free_to_build_the_same_kernel() {
    alone(|| {
        let rig = Rig::cpu();
        let steps: String =
            (0..300).map(|n| format!("x = (x ^ x >> 7) * {n}1u + o[x & 63];")).collect();
        let source =
            format!("kernel void k(global uint* o) {{ uint x = 1; {steps} o[64] += !x; }}");
        let buffer = rig.zeros::<u32>(65);
        let kernel = rig.build(&source, "").kernel("k", &[&buffer]);
        // A worker finds this launch slow in quick code, and builds better.
        rig.launch(&kernel, &[400_000], &[64]);
        ok!(clFlush(rig.queue.0));
        for _ in 0..3 {
            std::thread::sleep(PATIENCE / 5000);
            in_child(|| {
                let own = rig.with_queue(rig.device.0, 0);
                own.try_launch(&kernel, &[1 << 19], &[64]) == 0 && code!(clFinish(own.queue.0)) == 0
            });
        }
        rig.finish();
    });
}

#[test]
fn a_program_that_closes_all_descriptors_keeps_the_files_that_it_opens_next() {
    let folder = tempfile::tempdir().unwrap();
    alone_with(&[("FERRULE_TRACE", folder.path().join("trace").to_str().unwrap())], || {
        let rig = Rig::cpu();
        let reopens = |step| {
            // SAFETY: only the driver has such descriptors.
            unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
            let paths = [0, 1, 2, 3, 4, 5].map(|number| folder.path().join(format!("{number}")));
            let mut files = paths.each_ref().map(|path| File::create(path).unwrap());
            build_and_run(&rig, step)
                && code!(clUnloadCompiler()) == CL_SUCCESS
                && files.iter_mut().all(|file| file.write_all(b"own").is_ok())
                && paths.iter().all(|path| fs::read(path).unwrap() == b"own")
                && build_and_run(&rig, step + 1)
        };
        assert!(build_and_run(&rig, 1));
        in_child(|| reopens(2));
        assert!(reopens(4));
    });
}

#[test]
fn the_compiler_is_no_child_and_raises_no_signal() {
    static SIGNALS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        SIGNALS.fetch_add(1, SeqCst);
    }
    alone(|| {
        // SAFETY: the handler is async-signal-safe.
        unsafe { signal(Signal::SIGCHLD, SigHandler::Handler(count)) }.unwrap();
        assert!(build_and_run(&Rig::cpu(), 1));
        let any = WaitPidFlag::WNOHANG | WaitPidFlag::__WALL;
        assert_eq!(waitpid(None, Some(any)), Err(Errno::ECHILD));
        ok!(clUnloadCompiler());
        assert_eq!(SIGNALS.load(SeqCst), 0);
    });
}

#[test]
fn a_program_that_adopts_orphans_is_left_no_zombie() {
    alone(|| {
        nix::sys::prctl::set_child_subreaper(true).unwrap();
        assert!(build_and_run(&Rig::cpu(), 1));
        ok!(clUnloadCompiler());
        assert_eq!(waitpid(None, Some(WaitPidFlag::WNOHANG)), Err(Errno::ECHILD));
    });
}

#[test]
fn kernels_run_where_writable_memory_may_not_become_executable() {
    alone(|| {
        // SAFETY: the call takes plain numbers. Linux before 6.3 refuses it.
        unsafe {
            libc::prctl(
                libc::PR_SET_MDWE,
                libc::PR_MDWE_REFUSE_EXEC_GAIN as u64,
                0_u64,
                0_u64,
                0_u64,
            )
        };
        assert!(build_and_run(&Rig::cpu(), 1));
    });
}

#[test]
fn workers_get_the_process_s_cores_although_a_pinned_thread_starts_them() {
    alone(|| {
        let all = Cores::of_thread(0).unwrap();
        let here = nix::sched::sched_getcpu().unwrap();
        let others = (0..8192).filter(|&core| core != here);
        assert!(others.fold(all.clone(), |cores, core| cores.without(core)).apply());
        assert_eq!(worker_cores(&Rig::cpu()), all);
    });
}

#[test]
fn the_device_keeps_the_cores_that_openmp_has_taken_from_the_main_thread() {
    let units =
        |rig: &Rig| query!(clGetDeviceInfo(rig.device.0, CL_DEVICE_MAX_COMPUTE_UNITS) as u32);
    let expected =
        std::env::var("EXPECTED_UNITS").unwrap_or_else(|_| units(&Rig::cpu()).to_string());
    let variables =
        [("LD_PRELOAD", "libgomp.so.1"), ("OMP_PROC_BIND", "true"), ("EXPECTED_UNITS", &expected)];
    alone_with(&variables, || {
        assert_eq!(Cores::of_thread(0).unwrap().count(), 1);
        assert_eq!(units(&Rig::cpu()).to_string(), expected);
    });
}

/// A collector stops threads with a signal, and scans from there to the end of the stack it knows.
#[test]
fn a_signal_never_finds_a_thread_on_another_stack() {
    static HANDLER_AT: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    extern "C" fn note(_: i32) {
        let here = std::hint::black_box(&std::hint::black_box(0_u8) as *const u8).addr();
        HANDLER_AT[0].fetch_min(here, SeqCst);
        HANDLER_AT[1].fetch_max(here, SeqCst);
    }
    const SLOW: &str = "kernel void k(global uint* o) {
        for (uint i = 0; i < 1000000; i++) *o = *o * *o + i;
    }";
    alone(|| {
        // SAFETY: the handler is async-signal-safe.
        unsafe { signal(Signal::SIGUSR1, SigHandler::Handler(note)) }.unwrap();
        for stack_bytes in [80 << 10, 1 << 20] {
            HANDLER_AT[0].store(usize::MAX, SeqCst);
            HANDLER_AT[1].store(0, SeqCst);
            let thread = std::thread::Builder::new().stack_size(stack_bytes).spawn(|| {
                let rig = Rig::cpu();
                let buffer = rig.zeros::<u32>(1);
                let kernel = rig.build(SLOW, "").kernel("k", &[&buffer]);
                for _ in 0..20 {
                    rig.launch(&kernel, &[1], &[]);
                    rig.finish();
                }
                (&raw const rig).addr()
            });
            let thread = thread.unwrap();
            while !thread.is_finished() {
                let id = std::os::unix::thread::JoinHandleExt::as_pthread_t(&thread);
                // SAFETY: the thread has not been joined.
                unsafe { libc::pthread_kill(id, libc::SIGUSR1) };
                std::thread::sleep(PATIENCE / 500_000);
            }
            let own = thread.join().unwrap();
            assert!(HANDLER_AT.iter().all(|at| at.load(SeqCst).abs_diff(own) < stack_bytes));
        }
    });
}
