//! A kernel, and the choice of its code for each launch.

use std::sync::Arc;

use ferrule_binary::abi::MAX_GROUP_SIZE;
use ferrule_hw::WARP_SIZE;
use ferrule_runtime::device::{DeviceKernel, KernelLimits, Launch};
use ferrule_runtime::program::Executable;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::variants::Variants;
use ferrule_runtime::{Result, ensure};

use super::group_size;
use super::program::Program;
use crate::transfer::Transfers;
use crate::unforked::Unforked;

pub struct Kernel {
    variants: Variants<Program>,
    suggestion: Mutex<Suggestion>,
    transfers: Arc<Transfers>,
}

/// The last question to `suggest_local_size`, and the answer.
type Suggestion = (([u64; 3], bool), [u32; 3]);

impl Kernel {
    pub fn new(transfers: &Arc<Transfers>, executable: &Arc<Executable>, index: usize) -> Self {
        let variants =
            Variants::new(executable.clone(), index, transfers.connection.hardware.target());
        Self { variants, suggestion: Mutex::default(), transfers: transfers.clone() }
    }

    pub fn program(&self, launch: &Launch) -> Result<Arc<Program>> {
        let load = |code| Program::load(&self.transfers, &self.variants.info().name, code);
        let program = self.variants.optimised(launch, load)?;
        self.variants.announce(launch, &program, "");
        let bytes = program.shared_bytes(&launch.block);
        ensure!(
            bytes <= program.generation.max_shared_bytes(),
            CL_OUT_OF_RESOURCES,
            "kernel '{}' needs {bytes} bytes of shared memory, and the GPU has {}",
            self.variants.info().name,
            program.generation.max_shared_bytes()
        );
        Ok(program)
    }
}

impl DeviceKernel for Unforked<Kernel> {
    /// Code is built for the local size that it will have, so registers limit nothing.
    fn limits(&self) -> Result<KernelLimits> {
        Ok(KernelLimits {
            max_group_size: MAX_GROUP_SIZE,
            preferred_multiple: WARP_SIZE,
            sub_group_size: WARP_SIZE,
        })
    }

    fn suggest_local_size(&self, global: [u64; 3], uniform: bool) -> Result<[u32; 3]> {
        let mut last = self.suggestion.lock();
        if last.0 != (global, uniform) {
            let hardware = &self.transfers.connection.hardware;
            let size =
                group_size::suggest(global, uniform, hardware.generation, hardware.sm_count());
            *last = ((global, uniform), size);
        }
        Ok(last.1)
    }
}
