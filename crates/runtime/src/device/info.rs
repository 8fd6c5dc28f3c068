//! The facts in which devices differ. What holds for all of them is answered above the back ends.

use std::sync::Arc;

use ferrule_binary::code::Target;

use super::Capabilities;

/// What `CL_DEVICE_TYPE` reports. Nothing else depends on it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
    Accelerator,
}

impl std::str::FromStr for DeviceKind {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        match &*name.to_ascii_lowercase() {
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu),
            "accelerator" => Ok(Self::Accelerator),
            _ => Err(()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub kind: DeviceKind,
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub uuid: [u8; 16],
    pub target: Target,
    pub capabilities: Arc<Capabilities>,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub global_memory: u64,
    pub max_allocation: u64,
    pub cache_size: u64,
    pub cache_line: u32,
    pub local_memory: u64,
    /// Whether local memory is hardware of its own, and not a part of global memory.
    pub dedicated_local_memory: bool,
    /// Whether its memory is the host's, so that any pointer of the process is valid in a kernel.
    pub uses_host_memory: bool,
    pub error_correction: bool,
    pub max_item_sizes: [u32; 3],
    /// The most groups in one [`Launch`](super::Launch); the runtime splits larger ranges.
    pub max_groups: [u32; 3],
    /// Bytes in the vectors that kernels should prefer; 0 where scalars are best.
    pub vector_bytes: u32,
    pub preferred_group_multiple: u32,
    /// Nanoseconds.
    pub timer_resolution: u64,
    pub native_kernels: bool,
    /// Whether kernels print as they run. Otherwise they fill a buffer, which the runtime prints.
    pub prints_directly: bool,
    /// Whether its code is [`checked`](ferrule_binary::code::Variant::checked), so that each launch
    /// block must end with the bounds of the arguments.
    pub checks_kernels: bool,
    /// Whether a kernel's first launches run [`quick`](ferrule_binary::code::Variant::quick) code.
    pub starts_with_quick_code: bool,
    pub partitionable: bool,
    /// Whether atomics on shared memory are atomic with the host's.
    pub shared_atomics: bool,
    /// The most streams that one out-of-order queue should spread over.
    pub concurrent_streams: u32,
    pub pci: Option<PciAddress>,
    /// Queries of its vendor's extensions, each with the `cl_uint` or `cl_bool` that answers it.
    pub vendor_answers: Vec<(u32, u32)>,
}

/// `cl_khr_pci_bus_info`.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[repr(C)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}
