//! What a path has learnt about a GPU, and what programs are told of it.

use ferrule_binary::code::Target;
use ferrule_hw::{CACHE_LINE_BYTES, Multiprocessor, WARP_SIZE};
use ferrule_kmd::nvidia::PAGE;
use ferrule_runtime::cl::*;
use ferrule_runtime::device::{DeviceInfo, DeviceKind, PciAddress};
use ferrule_runtime::settings::settings;

use crate::capabilities::capabilities;

const VENDOR_ID: u32 = 0x10de;

/// Shared memory that is kept for the built-ins' own variables and for alignment.
const LIBRARY_SHARED_BYTES: u32 = 1 << 10;

#[derive(Clone, Debug)]
pub struct Chip {
    pub name: String,
    pub uuid: [u8; 16],
    pub pci: PciAddress,
    /// The compute capability, times ten.
    pub capability: u32,
    pub target: Target,
    pub sm_count: u32,
    pub multiprocessor: Multiprocessor,
    pub max_block: [u32; 3],
    pub max_grid: [u32; 3],
    /// What the code of one block may use.
    pub max_shared_bytes: u32,
    pub video_bytes: u64,
    pub l2_bytes: u64,
    pub clock_mhz: u32,
    pub timer_resolution_ns: u64,
    /// The queues whose work can overlap.
    pub streams: u32,
    pub copy_engines: u32,
    pub has_error_correction: bool,
    /// Whether a kernel that keeps a display waiting is ended.
    pub has_watchdog: bool,
    pub is_integrated: bool,
}

impl Chip {
    pub fn info(&self) -> DeviceInfo {
        let most_bytes = settings().gpu_memory.map_or(u64::MAX, |mib| mib.saturating_mul(1 << 20));
        let global_memory = self.video_bytes.min(most_bytes);
        DeviceInfo {
            kind: DeviceKind::Gpu,
            name: self.name.clone(),
            vendor: "NVIDIA Corporation".into(),
            vendor_id: VENDOR_ID,
            uuid: self.uuid,
            target: self.target.clone(),
            capabilities: capabilities().into(),
            compute_units: self.sm_count,
            clock_mhz: self.clock_mhz,
            global_memory,
            max_allocation: (global_memory / 4 * 3) & !(PAGE as u64 - 1),
            cache_size: self.l2_bytes,
            cache_line: CACHE_LINE_BYTES,
            local_memory: (self.max_shared_bytes - LIBRARY_SHARED_BYTES).into(),
            dedicated_local_memory: true,
            uses_host_memory: false,
            error_correction: self.has_error_correction,
            max_item_sizes: self.max_block,
            max_groups: self.max_grid,
            vector_bytes: 0,
            preferred_group_multiple: WARP_SIZE,
            timer_resolution: self.timer_resolution_ns,
            native_kernels: false,
            prints_directly: false,
            checks_kernels: false,
            starts_with_quick_code: false,
            partitionable: false,
            shared_atomics: false,
            concurrent_streams: self.streams,
            pci: Some(self.pci),
            vendor_answers: self.attributes(),
        }
    }

    /// The answers of `cl_nv_device_attribute_query`.
    fn attributes(&self) -> Vec<(u32, u32)> {
        vec![
            (CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, self.capability / 10),
            (CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, self.capability % 10),
            (CL_DEVICE_REGISTERS_PER_BLOCK_NV, self.multiprocessor.registers),
            (CL_DEVICE_WARP_SIZE_NV, WARP_SIZE),
            (CL_DEVICE_GPU_OVERLAP_NV, (self.copy_engines > 0).into()),
            (CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, self.has_watchdog.into()),
            (CL_DEVICE_INTEGRATED_MEMORY_NV, self.is_integrated.into()),
            (CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV, self.copy_engines),
            (CL_DEVICE_PCI_BUS_ID_NV, self.pci.bus),
            (CL_DEVICE_PCI_SLOT_ID_NV, self.pci.device << 3 | self.pci.function),
            (CL_DEVICE_PCI_DOMAIN_ID_NV, self.pci.domain),
        ]
    }
}
