//! Checks the synchronisation of the pool and the streams with loom, on their real source files.

// Only a part of those files is exercised here, and the stand-in for the CPU is not a `Device`.
#![allow(dead_code, unused_imports)]

/// Loom's threads share one thread of the system.
macro_rules! thread_local {
    (static $name:ident: $type:ty = const $value:block) => {
        loom::thread_local!(static $name: $type = $value);
    };
}

#[path = "../../src"]
mod real {
    pub mod pool;
    pub mod stream;
    pub mod topology;
}
#[path = "../../../runtime/tests/model/locks.rs"]
mod locks;
mod world;

use std::sync::Arc;

use ferrule_runtime::device::{Op, Stream, Submission};

use crate::locks::explore;
use crate::real::stream::CpuStream;
use crate::real::{pool, topology};
use crate::world::{Cells, Cpu};
use crate::{world as op, world as sync};

fn submit(stream: &CpuStream, point: u64, cells: &Arc<Cells>, waits: &[(&dyn Stream, u64)]) {
    let ops = &[Op::Replay(cells.clone())];
    // SAFETY: the model's ops name no memory, and one thread submits to each stream.
    unsafe {
        stream.submit(&Submission {
            point,
            ops,
            waits,
            timed: false,
            awaited: false,
            follows_unseen: false,
        })
    }
    .unwrap();
}

#[test]
fn a_shared_job_runs_each_unit_once_and_before_the_next_job() {
    explore(1, || {
        let (stream, cells) = (CpuStream::new(Cpu::new(2)), Cells::new(2));
        (1..=2).for_each(|point| submit(&stream, point, &cells, &[]));
        stream.wait(2);
        assert_eq!(cells.read(), [2, 2]);
    });
}

#[test]
fn a_waiter_and_a_worker_agree_on_who_drives() {
    explore(2, || {
        let (stream, cells) = (CpuStream::new(Cpu::new(2)), Cells::new(2));
        submit(&stream, 1, &cells, &[]);
        stream.flush();
        stream.wait(1);
        assert_eq!(cells.read(), [1, 1]);
    });
}

#[test]
fn flushed_work_runs_although_the_worker_is_about_to_sleep() {
    explore(3, || {
        let stream = CpuStream::new(Cpu::new(1));
        for point in 1..=2 {
            let cells = Cells::new(1);
            submit(&stream, point, &cells, &[]);
            stream.flush();
            cells.await_run();
        }
    });
}

#[test]
fn a_blocked_stream_goes_on_after_the_one_that_it_follows() {
    for waited in [false, true] {
        explore(2, move || {
            let (cpu, cells, last) = (Cpu::new(2), Cells::new(1), Cells::new(1));
            let (leader, follower) = (CpuStream::new(cpu.clone()), CpuStream::new(cpu));
            submit(&leader, 1, &cells, &[]);
            leader.flush();
            submit(&follower, 1, &cells, &[(&leader, 1)]);
            submit(&follower, 2, &last, &[]);
            if waited {
                follower.wait(1)
            } else {
                follower.flush()
            }
            last.await_run();
            assert_eq!(cells.read(), [2]);
        });
    }
}
