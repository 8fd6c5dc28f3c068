//! A GPU as the runtime sees it.

use std::any::Any;
use std::sync::Arc;

use ferrule_hw::{Generation, WARP_SIZE};
use ferrule_kmd::nvidia::abi::escapes::Card;
use ferrule_kmd::nvidia::{self, AddressSpace, Gpu};
use ferrule_kmd::{Clock, Os};
use ferrule_runtime::device::*;
use ferrule_runtime::process::PerProcess;
use ferrule_runtime::program::Executable;
use ferrule_runtime::settings::settings;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, bail};

use crate::connection::{Connection, Hardware, clock};
use crate::memory::Buffer;
use crate::session::Session;
use crate::stream::GpuStream;
use crate::unforked::Unforked;
use crate::work::kernel::Kernel;
use crate::{capabilities, scheduler};

/// Shared memory that is kept for the built-ins' own variables and for alignment.
const LIBRARY_SHARED_BYTES: u32 = 1 << 10;

pub struct NvidiaDevice {
    info: DeviceInfo,
    hardware: Hardware,
    card: Card,
    os: Arc<dyn Os>,
    clock: Arc<dyn Clock>,
    /// Contexts share a session, which outlives them because it is slow to open.
    session: PerProcess<Mutex<Option<Arc<Session>>>>,
    /// Keeps the GPU initialised, which may take a second to redo.
    _listed: Arc<Gpu>,
}

impl NvidiaDevice {
    pub fn new(
        os: &Arc<dyn Os>,
        clock: &Arc<dyn Clock>,
        card: &Card,
        gpu: Arc<Gpu>,
        generation: &'static Generation,
    ) -> nvidia::Result<Self> {
        AddressSpace::check_access(&gpu)?;
        let hardware = Hardware { generation, description: gpu.describe()? };
        let description = &hardware.description;
        let local_memory =
            generation.max_shared_bytes() - generation.reserved_shared_bytes - LIBRARY_SHARED_BYTES;
        let most_bytes = settings().gpu_memory.map_or(u64::MAX, |mib| mib.saturating_mul(1 << 20));
        let global_memory = description.video_bytes.min(most_bytes);
        let pci = PciAddress {
            domain: card.pci.domain,
            bus: card.pci.bus.into(),
            device: card.pci.slot.into(),
            function: card.pci.function.into(),
        };
        let info = DeviceInfo {
            kind: DeviceKind::Gpu,
            name: gpu.name()?,
            vendor: "NVIDIA Corporation".into(),
            vendor_id: card.pci.vendor_id.into(),
            uuid: gpu.uuid(),
            target: hardware.target(),
            capabilities: capabilities::capabilities().into(),
            compute_units: hardware.sm_count(),
            clock_mhz: generation.boost_clock_mhz(card.pci.device_id),
            global_memory,
            max_allocation: (global_memory / 4 * 3) & !(nvidia::PAGE as u64 - 1),
            cache_size: description.l2_bytes,
            cache_line: generation.cache_line_bytes,
            local_memory: local_memory.into(),
            dedicated_local_memory: true,
            uses_host_memory: false,
            error_correction: description.error_correction,
            max_item_sizes: generation.max_block,
            max_groups: generation.max_grid,
            vector_bytes: 0,
            preferred_group_multiple: WARP_SIZE,
            timer_resolution: generation.timer_resolution_ns,
            native_kernels: false,
            prints_directly: false,
            checks_kernels: false,
            starts_with_quick_code: false,
            partitionable: false,
            shared_atomics: false,
            concurrent_streams: scheduler::CHANNELS as u32,
            pci: Some(pci),
            vendor_answers: capabilities::attributes(generation, pci),
        };
        let (os, clock, session) = (os.clone(), clock.clone(), PerProcess::new());
        Ok(Self { info, hardware, card: *card, os, clock, session, _listed: gpu })
    }
}

// SAFETY: the description is fixed, and claims no access to the host's memory.
unsafe impl Device for NvidiaDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn now(&self) -> Result<u64> {
        clock::host_time(&*self.clock)
    }

    fn open(&self) -> Result<Arc<dyn OpenDevice>> {
        let mut current = self.session.get(Mutex::default).lock();
        let session = match current.take().filter(|session| session.connection.check().is_ok()) {
            Some(session) => session,
            None => Arc::new(Session::new(Connection::open(
                &self.os,
                &self.clock,
                &self.card,
                &self.hardware,
            )?)?),
        };
        Ok(Arc::new(Unforked::new(SessionHandle(current.insert(session).clone()))))
    }
}

/// One context's use of a session.
struct SessionHandle(Arc<Session>);

impl Drop for SessionHandle {
    fn drop(&mut self) {
        self.0.connection.memory.trim();
    }
}

// SAFETY: a buffer keeps its address and its memory until it is dropped.
unsafe impl Allocation for Unforked<Buffer> {
    fn address(&self) -> u64 {
        Buffer::address(self)
    }
}

// SAFETY: the heaps give each buffer a range of its own, and map shared ones on the host.
unsafe impl OpenDevice for Unforked<SessionHandle> {
    fn allocate(&self, size: usize, placement: Placement) -> Result<Box<dyn Allocation>> {
        self.0.connection.check()?;
        Ok(Box::new(Unforked::new(self.0.connection.memory.allocate(size, placement)?)))
    }

    fn allocate_mirrored(&self, size: usize) -> Result<Option<Box<dyn Allocation>>> {
        self.0.connection.check()?;
        Ok(Some(Box::new(Unforked::new(self.0.connection.memory.allocate_mirrored(size)?))))
    }

    fn import(&self, shared: &dyn Allocation) -> Result<Box<dyn Any + Send + Sync>> {
        let Some(buffer) = (shared as &dyn Any).downcast_ref::<Unforked<Buffer>>() else {
            bail!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "a GPU can share only memory that a GPU made");
        };
        Ok(Box::new(Unforked::new(self.0.connection.memory.import(buffer)?)))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(GpuStream::new(&self.0)?))
    }

    fn load_kernel(
        &self,
        executable: &Arc<Executable>,
        index: usize,
    ) -> Result<Arc<dyn DeviceKernel>> {
        Ok(Arc::new(Unforked::new(Kernel::new(&self.0.transfers, executable, index))))
    }

    unsafe fn record(&self, ops: &[Op]) -> Result<Option<Arc<dyn Any + Send + Sync>>> {
        self.0.connection.check()?;
        Ok(self.0.record(ops)?.map(|recording| Arc::new(Unforked::new(recording)) as _))
    }
}
