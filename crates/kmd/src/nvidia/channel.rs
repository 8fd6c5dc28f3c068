//! Channels, through which a process hands the GPU commands without system calls.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::MmapRaw;

use super::abi::values::*;
use super::abi::{calls, classes, controls};
use super::client::{CONTROL_NODE, Node, Object, c_text};
use super::memory::allocation;
use super::space::Registration;
use super::{AddressSpace, Binding, Error, Gpu, PAGE, Result};

/// The registers that a process may write.
pub struct Doorbell {
    pub registers: MmapRaw,
    _object: Object,
    _gpu: Arc<Gpu>,
}

impl Doorbell {
    /// The registers lie in BAR1, so a write to them cannot overtake earlier ones to video memory.
    pub fn new(gpu: &Arc<Gpu>, bytes: usize) -> Result<Self> {
        let parameters = classes::Usermode { through_bar1: 1, ..Default::default() };
        let object = gpu.subdevice.allocate(calls::HOPPER_USERMODE_A, parameters)?;
        let registers = object.map(gpu.mapping_node()?, bytes)?;
        Ok(Self { registers, _object: object, _gpu: gpu.clone() })
    }
}

/// Where the module says why it stopped a channel. It also writes there when a channel is dropped, so
/// channels cannot share one.
struct Notifier {
    page: MmapRaw,
    object: Object,
    _gpu: Arc<Gpu>,
}

impl Notifier {
    fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let mut parameters = allocation(gpu, PAGE, PAGE);
        parameters.attributes = ATTR_PCI | ATTR_CACHED | ATTR_SCATTERED;
        parameters.attributes2 = ATTR2_NO_ZBC | ATTR2_GPU_UNCACHED;
        let object = gpu.device.allocate(calls::NV01_MEMORY_SYSTEM, parameters)?;
        let page = object.map(Node::open(&gpu.node.os, CONTROL_NODE)?, PAGE)?;
        // SAFETY: the page is mapped, and no channel has it yet. The module may be set not to clear it.
        unsafe { page.as_mut_ptr().write_bytes(0, PAGE) };
        Ok(Self { page, object, _gpu: gpu.clone() })
    }

    #[inline]
    fn fault(&self) -> Option<Fault> {
        let notification = self.page.as_ptr().cast::<classes::Notification>();
        // SAFETY: the page is mapped, and starts with the error notification. Its status is
        // written last.
        unsafe {
            let stopped = (&raw const (*notification).status).read_volatile() != 0;
            stopped.then(|| Fault { xid: (&raw const (*notification).code).read_volatile() })
        }
    }
}

/// Why a channel was stopped, by the number that the kernel's log gives too.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Fault {
    pub xid: u32,
}

/// NVIDIA's list of Xids has it, but the headers do not.
const CONTEXT_SWITCH_TIMEOUT: u32 = 109;

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.xid {
            ROBUST_CHANNEL_GR_EXCEPTION | ROBUST_CHANNEL_RESETCHANNEL_VERIF_ERROR => {
                "a kernel trapped, or used a misaligned or out-of-range address"
            }
            ROBUST_CHANNEL_FIFO_ERROR_MMU_ERR_FLT => "a command touched memory that is not mapped",
            ROBUST_CHANNEL_PBDMA_ERROR => "the GPU rejected a command",
            ROBUST_CHANNEL_PREEMPTIVE_REMOVAL => "the kernel module removed the work",
            ROBUST_CHANNEL_GPU_ECC_DBE
            | ROBUST_CHANNEL_CONTAINED_ERROR
            | ROBUST_CHANNEL_UNCONTAINED_ERROR => "video memory had an uncorrectable error",
            CONTEXT_SWITCH_TIMEOUT => {
                "a work-group ran for seconds while other work was waiting for the GPU"
            }
            ROBUST_CHANNEL_GPU_HAS_FALLEN_OFF_THE_BUS => "the GPU fell off the bus",
            _ => "the kernel module stopped the work",
        };
        write!(formatter, "{cause} (Xid {})", self.xid)
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Engine {
    /// The compute engine, and the copy engine of this type beside it.
    Compute { copy: u32 },
    /// The copy engine of this type.
    Copy(u32),
}

/// Channels that share one context on an engine, and so run at the same time.
pub struct ChannelGroup {
    context: Option<Object>,
    object: Object,
    engine: Engine,
    spare: Range<u64>,
    space: Arc<AddressSpace>,
}

/// Where a channel's ring and control block lie in their memory.
#[derive(Clone, Copy, Debug)]
pub struct RingLayout {
    pub ring_offset: usize,
    pub entries: u32,
    pub userd_offset: usize,
}

impl ChannelGroup {
    /// The context's own buffers take addresses from `spare`.
    pub fn new(space: &Arc<AddressSpace>, engine: Engine, spare: Range<u64>) -> Result<Arc<Self>> {
        let handle = space.object.handle;
        let group = match engine {
            Engine::Compute { .. } => {
                classes::Group { engine: NV2080_ENGINE_TYPE_GRAPHICS, ..Default::default() }
            }
            Engine::Copy(engine) => classes::Group { engine, space: handle, ..Default::default() },
        };
        let object = space.gpu.device.allocate(calls::KEPLER_CHANNEL_GROUP_A, group)?;
        let flags = NV_CTXSHARE_ALLOCATION_FLAGS_SUBCONTEXT_ASYNC;
        let share = classes::ContextShare { space: handle, flags, ..Default::default() };
        let context = match engine {
            Engine::Compute { .. } => Some(object.allocate(calls::FERMI_CONTEXT_SHARE_A, share)?),
            Engine::Copy(_) => None,
        };
        Ok(Arc::new(Self { context, object, engine, spare, space: space.clone() }))
    }

    /// Lets others have the GPU as soon as the running blocks end. By default a context is
    /// preempted only between kernels, and the module stops one that takes seconds.
    ///
    /// It affects this group's context alone, which exists once there is a compute channel.
    pub fn enable_block_preemption(&self) -> Result<()> {
        let preemption = controls::Preemption {
            flags: PREEMPTION_SET_COMPUTE,
            channel: self.object.handle,
            compute: NV2080_CTRL_SET_CTXSW_PREEMPTION_MODE_COMPUTE_CTA,
            ..Default::default()
        };
        let command = calls::NV2080_CTRL_CMD_GR_SET_CTXSW_PREEMPTION_MODE;
        self.space.gpu.subdevice.control(command, preemption).map(drop)
    }

    /// Adds a channel that is ready to run.
    ///
    /// # Safety
    /// `memory` outlives the channel, which would otherwise run whatever comes to lie at its address.
    pub unsafe fn add_channel(
        self: &Arc<Self>,
        memory: &Binding,
        layout: RingLayout,
    ) -> Result<Channel> {
        let (Engine::Compute { copy } | Engine::Copy(copy)) = self.engine;
        let is_compute = self.context.is_some();
        let notifier = Notifier::new(&self.space.gpu)?;
        let parameters = classes::Channel {
            notifier: notifier.object.handle,
            ring_memory: memory.memory().object.handle,
            ring_address: memory.address() + layout.ring_offset as u64,
            ring_entries: layout.entries,
            context_share: self.context.as_ref().map_or(0, |context| context.handle),
            userd_memory: memory.memory().object.handle,
            userd_offset: layout.userd_offset as u64,
            engine: if is_compute { NV2080_ENGINE_TYPE_GRAPHICS } else { copy },
            ..Default::default()
        };
        let object = self.object.allocate(calls::HOPPER_CHANNEL_GPFIFO_A, parameters)?;
        let mut engines = Vec::new();
        if is_compute {
            engines.push(object.allocate(calls::HOPPER_COMPUTE_A, ())?);
        }
        let version = NVB0B5_ALLOCATION_PARAMETERS_VERSION_1;
        let copy = classes::CopyObject { version, engine: copy };
        engines.push(object.allocate(calls::HOPPER_DMA_COPY_A, copy)?);

        let command = calls::NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN;
        let token = object.control(command, Default::default())?.token;
        let registration = self.space.register(&object, &self.spare)?;
        let schedule = controls::Schedule { enable: 1, ..Default::default() };
        self.object.control(calls::NVA06C_CTRL_CMD_GPFIFO_SCHEDULE, schedule)?;
        Ok(Channel {
            registration: Mutex::new(Some(registration)),
            _engines: engines,
            object,
            token,
            notifier,
            group: self.clone(),
        })
    }
}

/// Dropping a channel stops it.
pub struct Channel {
    registration: Mutex<Option<Registration>>,
    _engines: Vec<Object>,
    object: Object,
    token: u32,
    notifier: Notifier,
    group: Arc<ChannelGroup>,
}

impl Channel {
    /// What to write to the doorbell.
    pub fn token(&self) -> u32 {
        self.token
    }

    /// Why the module stopped the channel, if it has.
    #[inline]
    pub fn fault(&self) -> Option<Fault> {
        self.notifier.fault()
    }

    /// Once this returns, the channel touches no memory any more.
    pub fn stop(&self) {
        *self.registration.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Reads back what [`ChannelGroup::enable_block_preemption`] set. The GPU's firmware answers, so
    /// this also fails if the GPU is lost.
    pub fn check_preemption(&self) -> Result<()> {
        let query = controls::SwitchModes { channel: self.object.handle, ..Default::default() };
        let subdevice = &self.group.space.gpu.subdevice;
        match subdevice.control(calls::NV2080_CTRL_CMD_GR_GET_CTXSW_MODES, query)?.compute {
            NV2080_CTRL_SET_CTXSW_PREEMPTION_MODE_COMPUTE_CTA => Ok(()),
            other => Err(Error::NotPreemptible(other)),
        }
    }

    /// The address and kind of the memory fault that stopped this channel, if one did.
    pub fn memory_fault(&self) -> Option<(u64, String)> {
        let command = calls::NV906F_CTRL_CMD_GET_MMU_FAULT_INFO;
        let fault = self.object.control(command, Default::default()).ok()?;
        let address = u64::from(fault.address_high) << 32 | u64::from(fault.address_low);
        Some((address, c_text(&fault.text))).filter(|(_, kind)| !kind.is_empty())
    }
}
