//! The facts in which devices differ. What holds for all of them is answered above the back ends.

use ferrule_binary::code::Target;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum DeviceKind {
    /// Its memory is the host's: any pointer is valid in a kernel.
    Cpu,
    Gpu,
}

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub kind: DeviceKind,
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub uuid: [u8; 16],
    pub target: Target,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub global_memory: u64,
    pub max_allocation: u64,
    pub cache_size: u64,
    pub cache_line: u32,
    pub local_memory: u64,
    pub error_correction: bool,
    pub max_item_sizes: [u32; 3],
    /// The most groups in one [`Launch`](super::Launch); the runtime splits larger ranges.
    pub max_groups: [u32; 3],
    /// Bytes in the vectors that kernels should prefer; 0 where scalars are best.
    pub vector_bytes: u32,
    /// The sizes that a kernel may require, ascending.
    pub sub_group_sizes: Vec<u32>,
    pub preferred_group_multiple: u32,
    /// Nanoseconds.
    pub timer_resolution: u64,
    pub native_kernels: bool,
    pub partitionable: bool,
    /// Whether atomics on shared memory are atomic with the host's.
    pub shared_atomics: bool,
    /// The most streams that one out-of-order queue should spread over.
    pub concurrent_streams: u32,
    pub pci: Option<PciAddress>,
    pub nvidia: Option<NvidiaAttributes>,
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

/// `cl_nv_device_attribute_query`.
#[derive(Clone, Copy, Debug)]
pub struct NvidiaAttributes {
    pub compute_capability: (u32, u32),
    pub registers_per_block: u32,
    pub warp_size: u32,
}
