//! A GPU on the direct path.

use std::sync::Arc;

use ferrule_binary::code::Target;
use ferrule_hw::Generation;
use ferrule_kmd::nvidia::abi::escapes::Card;
use ferrule_kmd::nvidia::{self, AddressSpace, Gpu};
use ferrule_kmd::{Clock, Os};
use ferrule_runtime::Result;
use ferrule_runtime::device::{Device, Op, PciAddress, Placement};

use super::connection::{Connection, Hardware};
use super::memory::{Block, Buffer};
use super::scheduler;
use super::session::Session;
use super::stream::encoder::DirectEncoder;
use super::transfer::{self, Transfers};
use super::work::{Recording, Work};
use crate::common::chip::Chip;
use crate::common::device::{NvidiaDevice, OpenGpu};
use crate::common::heaps::Heaps;

pub fn pci_address(Card { pci, .. }: &Card) -> PciAddress {
    let [bus, device, function] = [pci.bus, pci.slot, pci.function].map(u32::from);
    PciAddress { domain: pci.domain, bus, device, function }
}

pub fn new(
    os: &Arc<dyn Os>,
    clock: &Arc<dyn Clock>,
    card: Card,
    gpu: Arc<Gpu>,
    generation: &'static Generation,
) -> nvidia::Result<Arc<dyn Device>> {
    AddressSpace::check_access(&gpu)?;
    let description = gpu.describe()?;
    let chip = Chip {
        name: gpu.name()?,
        uuid: gpu.uuid(),
        pci: pci_address(&card),
        capability: generation.sm,
        target: Target::Nvidia { sm: generation.sm },
        sm_count: description.tpcs * generation.sms_per_tpc,
        multiprocessor: generation.multiprocessor,
        max_block: generation.max_block,
        max_grid: generation.max_grid,
        max_shared_bytes: generation.max_shared_bytes() - generation.reserved_shared_bytes,
        video_bytes: description.video_bytes,
        l2_bytes: description.l2_bytes,
        clock_mhz: generation.boost_clock_mhz(card.pci.device_id),
        timer_resolution_ns: generation.timer_resolution_ns,
        streams: scheduler::CHANNELS as u32,
        copy_engines: transfer::CHANNELS as u32,
        has_error_correction: description.error_correction,
        has_watchdog: false,
        is_integrated: false,
    };
    let hardware = Hardware { generation, description, chip: chip.clone() };
    let (os, own_clock) = (os.clone(), clock.clone());
    let open = move || {
        // This keeps the GPU initialised, which may take a second to redo.
        let _listed = &gpu;
        Session::new(Connection::open(&os, &own_clock, &card, &hardware)?)
    };
    Ok(Arc::new(NvidiaDevice::new(&chip, clock.clone(), open)))
}

// SAFETY: the memory's blocks are of the kind that each heap holds.
unsafe impl OpenGpu for Session {
    type Block = Block;
    type Loader = Transfers;
    type Encoder = DirectEncoder;
    type Recording = Recording;

    fn check(&self) -> Result<()> {
        self.connection.check()
    }

    fn heaps(&self) -> &Heaps<Block> {
        &self.connection.memory.heaps
    }

    fn allocate(&self, bytes: usize, placement: Placement) -> Result<Buffer> {
        self.connection.memory.allocate(bytes, placement)
    }

    fn allocate_mirrored(&self, bytes: usize) -> Result<Option<Buffer>> {
        self.connection.memory.allocate_mirrored(bytes).map(Some)
    }

    fn import(&self, shared: &Buffer) -> Result<Arc<Block>> {
        self.connection.memory.import(shared)
    }

    fn loader(&self) -> &Arc<Transfers> {
        &self.transfers
    }

    fn new_encoder(self: &Arc<Self>) -> Result<DirectEncoder> {
        DirectEncoder::new(self)
    }

    fn record(&self, ops: &[Op]) -> Result<Option<Recording>> {
        let mut plain = Vec::new();
        for op in ops {
            // SAFETY: no op names host memory.
            plain.push(match unsafe { self.work(op, false) }? {
                Work::Launch(launch) => Work::Launch(launch.to_owned()),
                Work::Copy(op) => Work::Copy(op),
                Work::Fill(op) => Work::Fill(op),
                _ => return Ok(None),
            });
        }
        Recording::new(&self.transfers, plain).map(Some)
    }
}
