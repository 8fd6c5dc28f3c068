//! The NVIDIA device on the mock libcuda, which runs real kernels as PTX.

mod discovery;
mod failures;
mod kernels;
mod queues;

use std::ptr::{null, null_mut};
use std::sync::{Arc, Once};

use ferrule::OwnPlatform;
use ferrule_nvidia::Policy;
use ferrule_runtime::settings::GpuPaths;
use ferrule_ult::api::*;
use ferrule_ult::gpu::libcuda::{Card, MockCuda};
use ferrule_ult::rig::{Kernel, Owned, Rig, devices};
use ferrule_ult::waiting::eventually;
use ferrule_ult::{MockOs, code, ok, query, traffic, try_create};

/// The oldest that is supported, and one that is newer than any that the compiler knows.
const OLD_CUDA: i32 = 12020;
const NEW_CUDA: i32 = 13000;

const THROUGH_LIBCUDA: Policy = Policy { paths: GpuPaths::Cuda, ..Policy::DIRECT };

/// A platform whose GPUs libcuda drives. Dropping it checks that nothing is left open.
struct Machine {
    platform: Option<OwnPlatform>,
    cuda: MockCuda,
}

impl Machine {
    fn new(card: Card) -> Self {
        Self::with(OLD_CUDA, &[card])
    }

    fn with(version: i32, cards: &[Card]) -> Self {
        static QUIET: Once = Once::new();
        // SAFETY: this process reads the environment only through the standard library.
        QUIET.call_once(|| unsafe { std::env::set_var("FERRULE_CACHE_SIZE", "0") });
        let os = MockOs::new();
        let (cuda, clock) = (MockCuda::new(version, cards, os.clock()), Arc::clone(os.clock()));
        Self { platform: Some(OwnPlatform::with_policy(os, clock, THROUGH_LIBCUDA)), cuda }
    }

    fn devices(&self, device_type: u64) -> Vec<cl_device_id> {
        devices(self.platform.as_ref().unwrap().handle(), device_type)
    }

    fn rig(&self) -> Rig {
        Rig::new(&self.devices(CL_DEVICE_TYPE_GPU))
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.platform = None;
            assert!(
                eventually(|| self.cuda.live_objects() == 0) && self.cuda.is_thread_untouched()
            );
        }
    }
}

fn advance(rig: &Rig) -> Kernel {
    rig.build(traffic::SOURCE, "").kernel("advance", &[])
}

fn status(event: &Owned<cl_event>) -> i32 {
    query!(clGetEventInfo(event.0, CL_EVENT_COMMAND_EXECUTION_STATUS) as i32)
}
