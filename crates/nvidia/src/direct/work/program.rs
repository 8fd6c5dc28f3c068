//! Machine code in video memory.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::code::nvidia::{Grouping, Suspendable};
use ferrule_binary::code::{Body, Code, Suspension, Variant};
use ferrule_binary::program::{KernelInfo, Module, ModuleKind};
use ferrule_hw::bank::STACK_RESERVE;
use ferrule_hw::qmd::Qmd;
use ferrule_hw::{Generation, Shifted};
use ferrule_runtime::device::{LaunchBlock, Placement};
use ferrule_runtime::program::Executable;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, bail, ensure};

use crate::common::chip::Chip;
use crate::common::grid::Direction;
use crate::common::kernel::Loader;
use crate::direct::memory::Buffer;
use crate::direct::transfer::Transfers;

/// The GPU fetches instructions past the end of the code.
const OVERRUN_BYTES: usize = 4 << 10;
const PREFETCH_BYTES: u32 = 8 << 10;

/// One variant of a kernel, in video memory.
pub struct Program {
    pub name: String,
    /// The part of a descriptor that all its launches share.
    pub template: Qmd,
    shared_bytes: u32,
    /// One thread's local memory.
    pub stack_bytes: u32,
    pub grouping: Grouping,
    pub direction: Arc<Direction>,
    /// See [`NvidiaCode::block_nanoseconds`](ferrule_binary::code::nvidia::NvidiaCode).
    pub block_nanoseconds: u64,
    pub suspendable: Option<Suspendable>,
    /// The code that resumes this program's blocks, once it was needed.
    resumer: Mutex<Option<Arc<Program>>>,
    pub generation: &'static Generation,
    pub sm_count: u32,
    /// The connection's `code_epoch` once this program was loaded.
    pub epoch: u64,
    _image: Buffer,
}

impl Loader for Transfers {
    type Program = Program;

    fn chip(&self) -> &Chip {
        &self.connection.hardware.chip
    }

    fn load(self: &Arc<Self>, name: &str, code: Code) -> Result<Program> {
        Program::load(self, name, code)
    }

    fn shared_bytes(program: &Program, block: &LaunchBlock) -> u32 {
        program.shared_bytes(block) - program.generation.reserved_shared_bytes
    }
}

impl Program {
    fn load(transfers: &Arc<Transfers>, name: &str, code: Code) -> Result<Self> {
        let Body::Nvidia(mut code) = code.body else {
            bail!(CL_INVALID_BINARY, "the machine code is not for an NVIDIA GPU");
        };
        let connection = &transfers.connection;
        let generation = connection.hardware.generation;
        let image =
            connection.memory.allocate(code.image.len() + OVERRUN_BYTES, Placement::Device)?;
        for &offset in &code.relocations {
            let word = code.image[offset as usize..].first_chunk_mut().expect("a whole word");
            *word = (u64::from_le_bytes(*word) + image.address()).to_le_bytes();
        }
        transfers.upload(&code.image, &image)?;

        // Code that the driver never sees, such as that for preemption, may use the reserve.
        let stack_bytes = code.stack_bytes.saturating_add(STACK_RESERVE + 15) & !15;
        let prefetch = code.instruction_bytes.min(PREFETCH_BYTES).next_multiple_of(256);
        let mut template = Qmd {
            program_address: image.address(),
            program_prefetch_addr: Shifted(image.address()),
            program_prefetch_size: Shifted(prefetch.into()),
            register_count: code.registers,
            barrier_count: code.barriers,
            shader_local_memory_high_size: stack_bytes,
            ..Qmd::new(generation)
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
                image.address() + u64::from(bank.offset),
                bank.bytes.into(),
            );
        }
        let (registers, polls) = (code.registers, code.suspendable.is_some());
        tracing::debug!(registers, stack_bytes, polls, "loaded kernel '{name}'");
        Ok(Self {
            name: name.into(),
            template,
            shared_bytes: code.shared_bytes.max(generation.reserved_shared_bytes),
            stack_bytes,
            grouping: code.grouping,
            direction: connection.direction.clone(),
            block_nanoseconds: code.block_nanoseconds,
            suspendable: code.suspendable,
            resumer: Mutex::default(),
            generation,
            sm_count: connection.hardware.chip.sm_count,
            epoch: connection.code_epoch.fetch_add(1, Ordering::AcqRel) + 1,
            _image: image,
        })
    }

    pub fn shared_bytes(&self, block: &LaunchBlock) -> u32 {
        (self.shared_bytes + block.header().dynamic_local_bytes).next_multiple_of(MAX_ALIGN)
    }

    pub fn resumer(&self, transfers: &Arc<Transfers>, block: &LaunchBlock) -> Result<Arc<Self>> {
        let mut resumer = self.resumer.lock();
        if let Some(resumer) = &*resumer {
            return Ok(resumer.clone());
        }
        let ir = self.suspendable.as_ref().expect("only code that polls is suspended").ir.clone();
        let (name, block_size) = (self.name.clone(), block.bytes().len() as u32);
        let kernels = vec![KernelInfo { name, block_size, ..KernelInfo::default() }];
        let module = Module { kernels, ..Module::unlinked(ModuleKind::Executable, ir) };
        let variant = Variant { suspension: Suspension::Resuming, ..Variant::default() };
        let code = Executable::new(module, Vec::new()).code(
            0,
            &transfers.connection.hardware.chip.target,
            &variant,
        )?;
        Ok(resumer.insert(Arc::new(Self::load(transfers, &self.name, code)?)).clone())
    }
}
