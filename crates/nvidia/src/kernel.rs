//! Kernels: loading their code, and describing a launch.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ferrule_binary::abi::{MAX_ALIGN, MAX_GROUP_SIZE};
use ferrule_binary::code::{Body, Code, Target};
use ferrule_hw::bank::{Prologue, STACK_RESERVE, STACK_TOP};
use ferrule_hw::qmd::Qmd;
use ferrule_hw::{Shifted, hopper};
use ferrule_runtime::device::{DeviceKernel, KernelLimits, Launch, LaunchBlock, Placement};
use ferrule_runtime::program::Executable;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::variants::Variants;
use ferrule_runtime::{Result, bail, ensure};
use zerocopy::IntoBytes;

use crate::group_size;
use crate::memory::{Buffer, LOCAL_WINDOW, SHARED_WINDOW};
use crate::session::Session;
use crate::unforked::Unforked;

/// The GPU fetches instructions past the end of the code.
const OVERRUN_BYTES: usize = 4 << 10;
const PREFETCH_BYTES: u32 = 8 << 10;

/// Kernels that need no more than this share one split of the cache, and switch without a pause.
const LEAST_CARVE_OUT: u32 = 32 << 10;

/// Coarse blocks pay once they fill the GPU this many times.
const LEAST_WAVES: u32 = 2;

pub struct Kernel {
    variants: Variants<Program>,
    suggestion: Mutex<Suggestion>,
    session: Arc<Session>,
}

/// The last question to `suggest_local_size`, and the answer.
type Suggestion = (([u64; 3], bool), [u32; 3]);

/// One variant of a kernel, in video memory.
pub struct Program {
    template: Qmd,
    shared_bytes: u32,
    /// One thread's local memory.
    pub stack_bytes: u32,
    coarse_groups: u32,
    sm_count: u32,
    pub epoch: u64,
    _image: Buffer,
}

/// One launch of a program, but for the place of its parameters.
pub struct Shape {
    pub qmd: Qmd,
    pub prologue: Prologue,
    coarse: u32,
}

impl Shape {
    pub fn parameters<'a>(&'a self, launch: &'a LaunchBlock) -> [&'a [u8]; 2] {
        [launch.bytes(), self.coarse.as_bytes()]
    }
}

impl Kernel {
    pub fn new(session: &Arc<Session>, executable: &Arc<Executable>, index: usize) -> Self {
        let variants = Variants::new(executable.clone(), index, Target::Nvidia { sm: hopper::SM });
        Self { variants, suggestion: Mutex::default(), session: session.clone() }
    }

    pub fn program(&self, launch: &Launch) -> Result<Arc<Program>> {
        let program = self.variants.optimised(launch, |code| Program::load(&self.session, code))?;
        let bytes = program.shared_bytes(&launch.block);
        ensure!(
            bytes <= hopper::MAX_SHARED_BYTES,
            CL_OUT_OF_RESOURCES,
            "kernel '{}' needs {bytes} bytes of shared memory, and the GPU has {}",
            self.variants.info().name,
            hopper::MAX_SHARED_BYTES
        );
        Ok(program)
    }
}

impl DeviceKernel for Unforked<Kernel> {
    /// Code is built for the local size that it will have, so registers limit nothing.
    fn limits(&self) -> Result<KernelLimits> {
        Ok(KernelLimits {
            max_group_size: MAX_GROUP_SIZE,
            preferred_multiple: hopper::WARP_SIZE,
            sub_group_size: hopper::WARP_SIZE,
        })
    }

    fn suggest_local_size(&self, global: [u64; 3], uniform: bool) -> Result<[u32; 3]> {
        let mut last = self.suggestion.lock();
        if last.0 != (global, uniform) {
            *last =
                ((global, uniform), group_size::suggest(global, uniform, self.session.sm_count()));
        }
        Ok(last.1)
    }
}

impl Program {
    pub fn load(session: &Arc<Session>, code: Code) -> Result<Self> {
        let Body::Nvidia(mut code) = code.body else {
            bail!(CL_INVALID_BINARY, "the machine code is not for an NVIDIA GPU");
        };
        let image = session.memory.allocate(code.image.len() + OVERRUN_BYTES, Placement::Device)?;
        for &offset in &code.relocations {
            let word = code.image[offset as usize..].first_chunk_mut().expect("a whole word");
            *word = (u64::from_le_bytes(*word) + image.address).to_le_bytes();
        }
        session.upload(&code.image, &image)?;

        // Code that the driver never sees, such as that for preemption, may use the reserve.
        let stack_bytes = code.stack_bytes.saturating_add(STACK_RESERVE + 15) & !15;
        let prefetch = code.instruction_bytes.min(PREFETCH_BYTES).next_multiple_of(256);
        let mut template = Qmd {
            program_address: image.address,
            program_prefetch_addr: Shifted(image.address),
            program_prefetch_size: Shifted(prefetch.into()),
            register_count: code.registers,
            barrier_count: code.barriers,
            shader_local_memory_high_size: stack_bytes,
            ..Qmd::new()
        };
        for bank in &code.banks {
            ensure!(
                bank.index < Qmd::BANKS,
                CL_OUT_OF_RESOURCES,
                "the code uses bank {}",
                bank.index
            );
            template.set_bank(
                bank.index,
                image.address + u64::from(bank.offset),
                bank.bytes.into(),
            );
        }
        Ok(Self {
            template,
            shared_bytes: code.shared_bytes.max(hopper::RESERVED_SHARED_BYTES),
            stack_bytes,
            coarse_groups: code.coarse_groups,
            sm_count: session.sm_count(),
            epoch: session.code_epoch.fetch_add(1, Ordering::AcqRel) + 1,
            _image: image,
        })
    }

    fn shared_bytes(&self, block: &LaunchBlock) -> u32 {
        (self.shared_bytes + block.header().dynamic_local_bytes).next_multiple_of(MAX_ALIGN)
    }

    #[inline]
    pub fn shape(&self, groups: [u32; 3], launch: &LaunchBlock) -> Shape {
        let (header, mut qmd) = (launch.header(), self.template);
        let block = header.local_size;
        let resident = hopper::resident_blocks(block.iter().product(), qmd.register_count).max(1);
        let coarse = self.coarse_blocks(groups, resident);
        let grid = [groups[0] - coarse * (self.coarse_groups - 1), groups[1], groups[2]];
        qmd.set_shape(grid, block);

        // The rest of the cache serves global memory, so the carve-out is just enough for a full SM.
        let shared = self.shared_bytes(launch);
        let config = |bytes: u32| hopper::shared_memory_config(bytes.max(LEAST_CARVE_OUT));
        qmd.shared_memory_size = shared;
        qmd.min_sm_config_shared_mem_size = config(shared);
        qmd.target_sm_config_shared_mem_size = config(shared * resident);

        let prologue = Prologue {
            block,
            grid,
            shared_window: SHARED_WINDOW,
            local_window: LOCAL_WINDOW,
            stack_top: STACK_TOP,
            dynamic_shared_bytes: header.dynamic_local_bytes,
        };
        Shape { qmd, prologue, coarse }
    }

    /// How many blocks of a row are coarse: none, unless they would still fill the GPU many times.
    fn coarse_blocks(&self, [across, down, deep]: [u32; 3], resident: u32) -> u32 {
        let coarse = across / self.coarse_groups;
        let total = u64::from(coarse) * u64::from(down) * u64::from(deep);
        if total >= u64::from(LEAST_WAVES * resident * self.sm_count) { coarse } else { 0 }
    }
}
