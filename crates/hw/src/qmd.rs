//! The launch descriptor, version 4.0: `clcbc0qmd.h`.

use crate::{Shifted, hopper};

pub const BYTES: usize = 384;
pub const ALIGN: usize = 256;

choices! {
    /// `NVCBC0_QMDV04_00_QMD_TYPE`
    Type { GridCta = 2 }
}

choices! {
    /// `NVCBC0_QMDV04_00_RELEASE_STRUCTURE_SIZE`. Four words are the payload and the time.
    ReleaseSize { FourWords = 0, TwoWords = 2 }
}

choices! {
    /// `NVCBC0_QMDV04_00_DEPENDENT_QMD_ACTION`
    DependentAction { IncrementPut = 0, Schedule = 1 }
}

choices! {
    /// `NVCBC0_QMDV04_00_CWD_MEMBAR_TYPE`: who sees the grid's writes once it is complete.
    Membar { None = 0, System = 1, Device = 3 }
}

layout! {
    /// `NVCBC0_QMDV04_00`
    Qmd[96] {
        21:16 qmd_group_id: u32,
        25:23 qmd_type: Type,
        320:320 release0_enable: bool,
        322:321 release0_structure_size: ReleaseSize,
        332:332 release0_payload64b: bool,
        368:368 dependent_qmd0_enable: bool,
        371:369 dependent_qmd0_action: DependentAction,
        372:372 dependent_qmd0_prefetch: bool,
        /// Four bits a bank: see [`Qmd::set_bank`].
        447:416 constant_buffer_flags: u32,
        479:448 dependent_qmd0_pointer: Shifted<8>,
        543:536 sass_version: u32,
        567:544 shader_local_memory_high_size: u32,
        568:568 api_visible_call_limit_no_check: bool,
        569:569 sampler_index_via_header: bool,
        583:580 qmd_major_version: u32,
        601:584 shared_memory_size: u32,
        604:604 invalidate_texture_data_cache: bool,
        605:605 invalidate_shader_data_cache: bool,
        613:608 min_sm_config_shared_mem_size: u32,
        619:614 max_sm_config_shared_mem_size: u32,
        625:620 target_sm_config_shared_mem_size: u32,
        696:640 release_semaphore0_addr: u64,
        767:704 release_semaphore0_payload: u64,
        1055:1024 grid_width: u32,
        1071:1056 grid_height: u32,
        1103:1088 grid_depth: u32,
        1137:1136 cwd_membar_type: Membar,
        1167:1152 cta_thread_dimension0: u32,
        1183:1168 cta_thread_dimension1: u32,
        1199:1184 cta_thread_dimension2: u32,
        1208:1200 register_count: u32,
        1215:1211 barrier_count: u32,
        1272:1216 program_address: u64,
        1392:1344 program_prefetch_addr: Shifted<8>,
        1401:1393 program_prefetch_size: Shifted<8>,
        /// The block at which a preempted grid goes on. The GPU sets it only once the grid has begun,
        /// and faults if it is outside the grid.
        1439:1408 grid_width_resume: u32,
        1455:1440 grid_height_resume: u32,
        1471:1456 grid_depth_resume: u32,
        1586:1536 constant_buffer0_addr: Shifted<6>,
        1599:1587 constant_buffer0_size: Shifted<4>,
        1650:1600 constant_buffer1_addr: Shifted<6>,
        1663:1651 constant_buffer1_size: Shifted<4>,
        1714:1664 constant_buffer2_addr: Shifted<6>,
        1727:1715 constant_buffer2_size: Shifted<4>,
        1778:1728 constant_buffer3_addr: Shifted<6>,
        1791:1779 constant_buffer3_size: Shifted<4>,
        1842:1792 constant_buffer4_addr: Shifted<6>,
        1855:1843 constant_buffer4_size: Shifted<4>,
    }
}

impl Qmd {
    pub const BANKS: u32 = 5;
    const BANK_VALID: u32 = 1;
    const BANK_INVALIDATE: u32 = 8;

    /// The settings that all launches share.
    pub fn new() -> Self {
        Self {
            qmd_major_version: 4,
            qmd_group_id: 0x1f,
            sass_version: hopper::SASS_VERSION,
            api_visible_call_limit_no_check: true,
            sampler_index_via_header: true,
            invalidate_texture_data_cache: true,
            invalidate_shader_data_cache: true,
            cwd_membar_type: Membar::System,
            max_sm_config_shared_mem_size: hopper::shared_memory_config(hopper::MAX_SHARED_BYTES),
            ..Self::default()
        }
    }

    pub fn set_shape(&mut self, grid: [u32; 3], block: [u32; 3]) {
        [self.grid_width, self.grid_height, self.grid_depth] = grid;
        [self.cta_thread_dimension0, self.cta_thread_dimension1, self.cta_thread_dimension2] =
            block;
    }

    /// Binds a constant bank. Bank 0 changes between launches, so its cached lines are dropped.
    pub fn set_bank(&mut self, bank: u32, address: u64, bytes: u64) {
        let (address_field, size_field) = match bank {
            0 => (&mut self.constant_buffer0_addr, &mut self.constant_buffer0_size),
            1 => (&mut self.constant_buffer1_addr, &mut self.constant_buffer1_size),
            2 => (&mut self.constant_buffer2_addr, &mut self.constant_buffer2_size),
            3 => (&mut self.constant_buffer3_addr, &mut self.constant_buffer3_size),
            4 => (&mut self.constant_buffer4_addr, &mut self.constant_buffer4_size),
            _ => panic!("there are only {} banks", Self::BANKS),
        };
        *address_field = Shifted(address);
        *size_field = Shifted(bytes.next_multiple_of(16));
        let flags = Self::BANK_VALID | if bank == 0 { Self::BANK_INVALIDATE } else { 0 };
        self.constant_buffer_flags |= flags << (4 * bank);
    }

    /// Writes `payload` once the grid is complete.
    pub fn set_release(&mut self, address: u64, payload: u64, size: ReleaseSize) {
        self.release0_enable = true;
        self.release0_payload64b = true;
        self.release0_structure_size = size;
        self.release_semaphore0_addr = address;
        self.release_semaphore0_payload = payload;
    }

    /// Starts the descriptor at `address` once this grid is complete.
    pub fn set_dependent(&mut self, address: u64) {
        self.dependent_qmd0_enable = true;
        self.dependent_qmd0_action = DependentAction::Schedule;
        self.dependent_qmd0_prefetch = true;
        self.dependent_qmd0_pointer = Shifted(address);
    }
}
