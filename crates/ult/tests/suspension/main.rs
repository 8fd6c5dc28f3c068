//! Real kernels, compiled to PTX and run by a small mock GPU whose clock races.

mod hazards;

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Once};
use std::time::Duration;

use ferrule::OwnPlatform;
use ferrule_ult::MockOs;
use ferrule_ult::api::*;
use ferrule_ult::gpu::Model;
use ferrule_ult::long_kernels::LongKernels;
use ferrule_ult::rig::{Rig, devices};

/// A slice lasts this many steps of the mock, in each of which a thread runs some 32 instructions.
const SLICE_STEPS: u32 = 20;

struct Machine {
    rig: Rig,
    _platform: OwnPlatform,
    os: Arc<MockOs>,
}

impl Machine {
    /// It holds 2048 threads.
    fn new() -> Self {
        provide_assembler();
        let step = Duration::from_millis(100) / SLICE_STEPS;
        let os = MockOs::with_gpu(Model { tpcs: 1, step, ..Model::H100 });
        let platform = OwnPlatform::new(os.clone(), os.clock().clone());
        Self {
            rig: Rig::new(&devices(platform.handle(), CL_DEVICE_TYPE_GPU)),
            _platform: platform,
            os,
        }
    }
}

fn provide_assembler() {
    static PROVIDED: Once = Once::new();
    PROVIDED.call_once(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-assembler");
        std::fs::create_dir_all(&folder).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=cdylib", "testdata/assembler.rs", "-o"]);
        assert!(
            rustc.arg(folder.join("libnvidia-ptxjitcompiler.so.1")).status().unwrap().success()
        );
        // SAFETY: this process reads the environment only through the standard library.
        unsafe {
            std::env::set_var("LD_LIBRARY_PATH", folder);
            std::env::set_var("FERRULE_CACHE_SIZE", "0");
            std::env::remove_var("FERRULE_GPU_SLICE");
        }
        // This starts the log that `FERRULE_LOG` asks for.
        Rig::cpu();
    });
}

/// With a few groups, and with more than the GPU holds. `launches` is what it takes unsuspended.
fn suspended(launches: u64, test: fn(&LongKernels)) {
    for groups in [2, 24] {
        let machine = Machine::new();
        test(&LongKernels::new(&machine.rig, groups, 48));
        assert!(machine.os.statistics().launches > launches, "nothing was suspended");
    }
}

#[test]
fn live_values_of_every_type_survive() {
    suspended(1, |kernels| kernels.values_of_many_types());
}

#[test]
fn private_and_local_memory_and_pointers_to_them_survive() {
    suspended(1, |kernels| kernels.private_and_local_memory());
}

#[test]
fn the_lanes_of_a_sub_group_meet_as_if_none_had_stopped() {
    suspended(1, |kernels| kernels.sub_groups());
}

#[test]
fn each_atomic_happens_once() {
    suspended(1, |kernels| kernels.atomics());
}

#[test]
fn later_commands_of_any_queue_wait_for_a_suspended_launch() {
    suspended(11, |kernels| kernels.order_and_events());
}

#[test]
fn command_buffers_keep_their_order() {
    suspended(15, |kernels| kernels.command_buffers());
}

#[test]
fn small_copies_wait_for_a_suspended_launch() {
    suspended(8, |kernels| kernels.small_copies());
}
