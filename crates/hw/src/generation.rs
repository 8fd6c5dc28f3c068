//! The numbers that differ between generations of GPU, as one table for each.
//!
//! The device and the compiler both read them here. The layouts in the other modules are Hopper's, so a
//! generation that changes one of those needs more than a table.

use crate::Multiprocessor;
use crate::multiprocessor::WARP_SIZE;

#[derive(Debug)]
pub struct Generation {
    /// What the kernel module reports, as `NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_*`.
    pub architecture: u32,
    /// The compute capability, times ten.
    pub sm: u32,
    pub sass_version: u32,
    pub compute_class: u32,
    pub copy_class: u32,

    pub sms_per_tpc: u32,
    pub multiprocessor: Multiprocessor,
    pub max_block: [u32; 3],
    pub max_grid: [u32; 3],
    pub timer_resolution_ns: u64,

    /// Where a kernel's parameters start in constant bank 0.
    pub parameter_offset: usize,
    /// The most local memory that one thread may have.
    pub max_stack_bytes: u32,
    /// The start of each block's shared memory, which kernels do not use.
    pub reserved_shared_bytes: u32,
    /// The KiB of an SM's data cache that can serve as shared memory, in rising order.
    pub carve_outs_kib: &'static [u32],

    /// The nominal boost clock of most boards, and the PCI device ids of those with another.
    pub boost_mhz: u32,
    pub boost_mhz_by_device: &'static [(u16, u32)],
}

pub const HOPPER: Generation = Generation {
    architecture: 0x180,
    sm: 90,
    sass_version: 0x90,
    compute_class: 0xcbc0,
    copy_class: 0xc8b5,

    sms_per_tpc: 2,
    multiprocessor: Multiprocessor { warps: 64, blocks: 32, registers: 65536 },
    max_block: [1024, 1024, 64],
    max_grid: [0x7fff_ffff, 0xffff, 0xffff],
    timer_resolution_ns: 32,

    parameter_offset: 0x210,
    max_stack_bytes: 512 << 10,
    reserved_shared_bytes: 1 << 10,
    carve_outs_kib: &[8, 16, 32, 64, 100, 132, 164, 196, 228],

    boost_mhz: 1980,
    boost_mhz_by_device: &[
        (0x2322, 1755), // H800 PCIe
        (0x2331, 1755), // H100 PCIe
        (0x2321, 1785), // H100 NVL
        (0x233a, 1785), // H800 NVL
        (0x233b, 1785), // H200 NVL
    ],
};

impl Generation {
    pub const ALL: &[Self] = &[HOPPER];

    pub fn with_architecture(architecture: u32) -> Option<&'static Self> {
        Self::ALL.iter().find(|generation| generation.architecture == architecture)
    }

    pub fn with_sm(sm: u32) -> Option<&'static Self> {
        Self::ALL.iter().find(|generation| generation.sm == sm)
    }

    pub fn max_shared_bytes(&self) -> u32 {
        self.carve_outs_kib.last().map_or(0, |kib| kib << 10)
    }

    /// A descriptor's `SM_CONFIG_SHARED_MEM_SIZE` for the least carve-out that holds `bytes`.
    #[inline]
    pub fn shared_memory_config(&self, bytes: u32) -> u32 {
        let fitting = self.carve_outs_kib.iter().copied().find(|&kib| kib << 10 >= bytes);
        fitting.unwrap_or(self.max_shared_bytes() >> 10) / 4 + 1
    }

    /// The local memory that a TPC needs for all its threads.
    pub fn local_bytes_per_tpc(&self, bytes_per_thread: u32) -> u64 {
        let per_warp = (u64::from(bytes_per_thread) * u64::from(WARP_SIZE)).next_multiple_of(0x200);
        (per_warp * u64::from(self.multiprocessor.warps * self.sms_per_tpc))
            .next_multiple_of(0x8000)
    }

    pub fn boost_clock_mhz(&self, device_id: u16) -> u32 {
        let board = self.boost_mhz_by_device.iter().find(|board| board.0 == device_id);
        board.map_or(self.boost_mhz, |board| board.1)
    }
}
