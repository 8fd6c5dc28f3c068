//! Every call that Ferrule can make into the kernel module.
//!
//! Each one reads a property, or acts on an object of this process. None changes a setting of the
//! device. A call is a value that only this file can make.

use std::marker::PhantomData;

use super::{Facts, classes, controls, escapes, uvm};

/// A call of kind `K` whose argument is a `T`.
pub struct Call<K, T> {
    name: &'static str,
    number: u32,
    types: PhantomData<fn(K, T)>,
}

impl<K, T> Call<K, T> {
    pub const fn name(&self) -> &'static str {
        self.name
    }

    pub const fn number(&self) -> u32 {
        self.number
    }
}

/// An ioctl of the resource manager.
pub enum Escape {}
/// A class of object, for [`NV_ESC_RM_ALLOC`].
pub enum Class {}
/// A command, for [`NV_ESC_RM_CONTROL`].
pub enum Control {}
/// An ioctl of the unified-memory driver.
pub enum Uvm {}

/// An [`Escape`] whose argument holds a pointer into the process, which makes it unsafe to issue.
pub enum PointerEscape {}
/// A [`Control`] whose parameters hold such a pointer. No call of the other kinds has one.
pub enum PointerControl {}

impl<T> From<Call<Escape, T>> for Call<PointerEscape, T> {
    fn from(Call { name, number, .. }: Call<Escape, T>) -> Self {
        Self { name, number, types: PhantomData }
    }
}

impl<T> From<Call<Control, T>> for Call<PointerControl, T> {
    fn from(Call { name, number, .. }: Call<Control, T>) -> Self {
        Self { name, number, types: PhantomData }
    }
}

macro_rules! calls {
    ($($kind:ident { $($name:ident $(for $c_name:ident)? = $number:literal: $type:ty,)* })*) => {
        $($(
            pub const $name: Call<$kind, $type> = Call {
                name: [$(stringify!($c_name),)? stringify!($name)][0],
                number: $number,
                types: PhantomData,
            };
        )*)*

        pub(super) fn facts(facts: &mut Facts) {
            $($(facts.push(($name.name.into(), $name.number.into()));)*)*
        }
    };
}

calls! {
    Escape {
        NV_ESC_CARD_INFO = 200: escapes::Cards,
        NV_ESC_REGISTER_FD = 201: escapes::RegisterFd,
        NV_ESC_ALLOC_OS_EVENT = 206: escapes::AllocOsEvent,
        NV_ESC_CHECK_VERSION_STR = 210: escapes::Version,
        NV_ESC_RM_FREE = 0x29: escapes::Free,
        NV_ESC_RM_MAP_MEMORY = 0x4e: escapes::MapWithFd,
    }
    PointerEscape {
        NV_ESC_RM_ALLOC_MEMORY = 0x27: escapes::PinWithFd,
        NV_ESC_RM_CONTROL = 0x2a: escapes::Control,
        NV_ESC_RM_ALLOC = 0x2b: escapes::Alloc,
    }
    Class {
        NV01_ROOT_CLIENT = 0x41: (),
        NV01_DEVICE_0 = 0x80: classes::Device,
        NV20_SUBDEVICE_0 = 0x2080: classes::Subdevice,
        NV01_MEMORY_SYSTEM = 0x3e: classes::Memory,
        NV01_MEMORY_LOCAL_USER = 0x40: classes::Memory,
        NV01_MEMORY_SYSTEM_OS_DESCRIPTOR = 0x71: (),
        NV01_EVENT_OS_EVENT = 0x79: classes::Event,
        FERMI_VASPACE_A = 0x90f1: classes::VaSpace,
        FERMI_CONTEXT_SHARE_A = 0x9067: classes::ContextShare,
        KEPLER_CHANNEL_GROUP_A = 0xa06c: classes::Group,
        HOPPER_USERMODE_A = 0xc661: classes::Usermode,
        HOPPER_CHANNEL_GPFIFO_A = 0xc86f: classes::Channel,
        HOPPER_DMA_COPY_A = 0xc8b5: classes::CopyObject,
        HOPPER_COMPUTE_A = 0xcbc0: (),
    }
    Control {
        NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2 = 0x205: controls::IdInfo,
        NV2080_CTRL_CMD_GPU_GET_NAME_STRING = 0x2080_0110: controls::Name,
        NV2080_CTRL_CMD_GPU_QUERY_COMPUTE_MODE_RULES = 0x2080_0131: controls::ComputeMode,
        NV2080_CTRL_CMD_GPU_QUERY_ECC_CONFIGURATION = 0x2080_0133: controls::Ecc,
        NV2080_CTRL_CMD_GPU_GET_GID_INFO = 0x2080_014a: controls::Gid,
        NV2080_CTRL_CMD_TIMER_GET_TIME = 0x2080_0403: controls::Time,
        NV2080_CTRL_CMD_GR_SET_CTXSW_PREEMPTION_MODE = 0x2080_1210: controls::Preemption,
        NV2080_CTRL_CMD_GR_GET_CTXSW_MODES = 0x2080_1235: controls::SwitchModes,
        NV2080_CTRL_CMD_FB_GET_INFO_V2 = 0x2080_1303: controls::MemoryInfo,
        NV2080_CTRL_CMD_MC_GET_ARCH_INFO = 0x2080_1701: controls::Architecture,
        NV2080_CTRL_CMD_CE_GET_ALL_CAPS = 0x2080_2a0a: controls::CopyCaps,
        NV906F_CTRL_CMD_GET_MMU_FAULT_INFO = 0x906f_0106: controls::MmuFault,
        NVA06C_CTRL_CMD_GPFIFO_SCHEDULE = 0xa06c_0101: controls::Schedule,
        NVC36F_CTRL_CMD_GPFIFO_GET_WORK_SUBMIT_TOKEN = 0xc36f_0108: controls::SubmitToken,
    }
    PointerControl {
        NV2080_CTRL_CMD_GR_GET_INFO = 0x2080_1201: controls::GraphicsInfo,
    }
    Uvm {
        UVM_INITIALIZE = 0x3000_0001: uvm::Initialize,
        UVM_REGISTER_GPU_VASPACE = 25: uvm::RegisterSpace,
        UVM_REGISTER_CHANNEL = 27: uvm::RegisterChannel,
        UVM_UNREGISTER_CHANNEL = 28: uvm::UnregisterChannel,
        UVM_UNREGISTER_CHANNEL_BEFORE_590 for UVM_UNREGISTER_CHANNEL = 28: uvm::UnregisterChannelBefore590,
        UVM_MAP_EXTERNAL_ALLOCATION = 33: uvm::MapAllocation,
        UVM_FREE = 34: uvm::FreeRange,
        UVM_FREE_BEFORE_590 for UVM_FREE = 34: uvm::FreeRangeBefore590,
        UVM_REGISTER_GPU = 37: uvm::RegisterGpu,
        UVM_CREATE_EXTERNAL_RANGE = 73: uvm::CreateRange,
        UVM_MM_INITIALIZE = 75: uvm::MmInitialize,
    }
}
