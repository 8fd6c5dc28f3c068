//! A kernel, and the choice of its code for each launch.

use std::any::Any;
use std::sync::Arc;

use ferrule_binary::abi::MAX_GROUP_SIZE;
use ferrule_binary::code::Code;
use ferrule_hw::WARP_SIZE;
use ferrule_runtime::device::{DeviceKernel, KernelLimits, Launch, LaunchBlock};
use ferrule_runtime::program::Executable;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::variants::Variants;
use ferrule_runtime::{Result, ensure};

use super::chip::Chip;
use super::group_size;
use super::unforked::Unforked;

/// Puts code on a GPU.
pub trait Loader: Send + Sync + 'static {
    /// One variant of a kernel, ready to be launched.
    type Program: Send + Sync;

    fn chip(&self) -> &Chip;

    fn load(self: &Arc<Self>, name: &str, code: Code) -> Result<Self::Program>;

    /// What counts against [`Chip::max_shared_bytes`].
    fn shared_bytes(program: &Self::Program, block: &LaunchBlock) -> u32;
}

pub struct Kernel<L: Loader> {
    variants: Variants<L::Program>,
    suggestion: Mutex<Suggestion>,
    loader: Arc<L>,
}

/// The last question to `suggest_local_size`, and the answer.
type Suggestion = (([u64; 3], bool), [u32; 3]);

impl<L: Loader> Kernel<L> {
    pub fn new(loader: &Arc<L>, executable: &Arc<Executable>, index: usize) -> Self {
        let variants = Variants::new(executable.clone(), index, loader.chip().target.clone());
        Self { variants, suggestion: Mutex::default(), loader: loader.clone() }
    }

    pub fn program(launch: &Launch) -> Result<Arc<L::Program>> {
        let kernel = (&*launch.kernel as &dyn Any).downcast_ref::<Unforked<Self>>();
        let Self { variants, loader, .. } = &**kernel.expect("the kernel is this device's");
        let name = || &variants.info().name;
        let program = variants.optimised(launch, |code| loader.load(name(), code))?;
        variants.announce(launch, &program, "");
        let (bytes, most) =
            (L::shared_bytes(&program, &launch.block), loader.chip().max_shared_bytes);
        ensure!(
            bytes <= most,
            CL_OUT_OF_RESOURCES,
            "kernel '{}' needs {bytes} bytes of shared memory, and the GPU has {most}",
            name()
        );
        Ok(program)
    }
}

impl<L: Loader> DeviceKernel for Unforked<Kernel<L>> {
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
            let chip = self.loader.chip();
            let size = group_size::suggest(global, uniform, chip.max_block, chip.sm_count);
            *last = ((global, uniform), size);
        }
        Ok(last.1)
    }
}
