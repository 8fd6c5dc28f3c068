//! The driver as a guest in a process. Each test runs alone in a copy of this executable.

use std::process::Command;
use std::sync::mpsc::channel;

use ferrule_ult::api::*;
use ferrule_ult::rig::Rig;
use ferrule_ult::{code, ok};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use crate::support::{Event, Machine, native};

/// Runs `body` in a process of its own, which must end with success.
fn alone(body: impl FnOnce()) {
    const INSIDE: &str = "FERRULE_TEST_ALONE";
    if std::env::var_os(INSIDE).is_some() {
        return body();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let run = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &name])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && output.contains("running 1 test"), "{output}");
}

/// Runs `body` in a forked child, and expects it to return true.
fn in_child(body: impl FnOnce() -> bool) {
    // SAFETY: the only other threads are the driver's, which is what is tested.
    match unsafe { fork() }.unwrap() {
        ForkResult::Child => std::process::exit(i32::from(!body())),
        ForkResult::Parent { child } => {
            assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)))
        }
    }
}

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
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
