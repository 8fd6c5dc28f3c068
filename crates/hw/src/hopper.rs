//! What is particular to the Hopper generation, beside the layouts of this crate.

/// `NV2080_CTRL_MC_ARCH_INFO_ARCHITECTURE_GH100`
pub const ARCHITECTURE: u32 = 0x180;

/// The compute capability, times ten.
pub const SM: u32 = 90;
pub const SASS_VERSION: u32 = 0x90;

/// `HOPPER_COMPUTE_A`
pub const COMPUTE_CLASS: u32 = 0xcbc0;
/// `HOPPER_DMA_COPY_A`
pub const COPY_CLASS: u32 = 0xc8b5;

pub const WARP_SIZE: u32 = 32;
pub const WARPS_PER_SM: u32 = 64;
pub const BLOCKS_PER_SM: u32 = 32;
pub const SMS_PER_TPC: u32 = 2;
pub const REGISTERS_PER_SM: u32 = 65536;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [0x7fff_ffff, 0xffff, 0xffff];
pub const CACHE_LINE: u32 = 128;
pub const TIMER_RESOLUTION: u64 = 32;

/// The most local memory that one thread may have.
pub const MAX_STACK_BYTES: u32 = 512 << 10;

/// The start of each block's shared memory, which kernels do not use.
pub const RESERVED_SHARED_BYTES: u32 = 1 << 10;
pub const MAX_SHARED_BYTES: u32 = 228 << 10;

/// The KiB of an SM's data cache that can serve as shared memory.
const CARVE_OUTS: [u32; 9] = [8, 16, 32, 64, 100, 132, 164, 196, 228];

/// A descriptor's `SM_CONFIG_SHARED_MEM_SIZE` for the least carve-out that holds `bytes`.
pub fn shared_memory_config(bytes: u32) -> u32 {
    let fitting = CARVE_OUTS.into_iter().find(|&kib| kib << 10 >= bytes);
    fitting.unwrap_or(MAX_SHARED_BYTES >> 10) / 4 + 1
}

/// How many blocks an SM holds at once, if shared memory is no limit.
pub fn resident_blocks(threads: u32, registers: u32) -> u32 {
    // Each quarter of an SM hands out registers in eights.
    let warp_registers = registers.max(1).next_multiple_of(8) * WARP_SIZE;
    let warps = (REGISTERS_PER_SM / 4 / warp_registers * 4).min(WARPS_PER_SM);
    (warps / threads.div_ceil(WARP_SIZE)).min(BLOCKS_PER_SM)
}

/// The local memory that a TPC needs for all its threads.
pub fn local_bytes_per_tpc(bytes_per_thread: u32) -> u64 {
    let per_warp = (u64::from(bytes_per_thread) * u64::from(WARP_SIZE)).next_multiple_of(0x200);
    (per_warp * u64::from(WARPS_PER_SM * SMS_PER_TPC)).next_multiple_of(0x8000)
}

/// The nominal boost clock of the board with this PCI device id.
pub fn boost_clock_mhz(device_id: u16) -> u32 {
    match device_id {
        // H800 PCIe and H100 PCIe.
        0x2322 | 0x2331 => 1755,
        // H100 NVL, H800 NVL and H200 NVL.
        0x2321 | 0x233a | 0x233b => 1785,
        _ => 1980,
    }
}
