//! The launch descriptor, which NVIDIA calls a QMD, in version 4.0: `clcbc0qmd.h`.

use crate::{Generation, Shifted};

pub const BYTES: usize = 384;
pub const ALIGN: usize = 256;

definitions! {
    "NVCBC0_QMDV04_00_";

    choices Type("QMD_TYPE_") {
        GridCta = 2 "GRID_CTA",
    }

    /// Four words are the payload and the time.
    choices ReleaseSize("RELEASE_STRUCTURE_SIZE_SEMAPHORE_") {
        FourWords = 0 "FOUR_WORDS",
        TwoWords = 2 "TWO_WORDS",
    }

    choices DependentAction("DEPENDENT_QMD_ACTION_QMD_") {
        IncrementPut = 0 "INCREMENT_PUT",
        Schedule = 1 "SCHEDULE",
    }

    /// Who sees the grid's writes once it is complete.
    choices Membar("CWD_MEMBAR_TYPE_L1_") {
        None = 0 "NONE",
        System = 1 "SYSMEMBAR",
        Device = 3 "MEMBAR",
    }

    layout Qmd(96) {
        21:16 qmd_group_id: u32 = "QMD_GROUP_ID",
        25:23 qmd_type: Type = "QMD_TYPE",
        320:320 release0_enable: bool = "RELEASE_ENABLE(0)=TRUE",
        322:321 release0_structure_size: ReleaseSize = "RELEASE_STRUCTURE_SIZE(0)",
        332:332 release0_payload64b: bool = "RELEASE_PAYLOAD64B(0)=TRUE",
        368:368 dependent_qmd0_enable: bool = "DEPENDENT_QMD_ENABLE(0)=TRUE",
        371:369 dependent_qmd0_action: DependentAction = "DEPENDENT_QMD_ACTION(0)",
        372:372 dependent_qmd0_prefetch: bool = "DEPENDENT_QMD_PREFETCH(0)=TRUE",
        /// Four bits a bank: see [`Qmd::set_bank`].
        447:416 constant_buffer_flags: u32 = "CONSTANT_BUFFER_VALID(0) CONSTANT_BUFFER_INVALIDATE(7)",
        479:448 dependent_qmd0_pointer: Shifted<8> = "DEPENDENT_QMD0_POINTER",
        543:536 sass_version: u32 = "SASS_VERSION",
        567:544 shader_local_memory_high_size: u32 = "SHADER_LOCAL_MEMORY_HIGH_SIZE",
        568:568 api_visible_call_limit_no_check: bool = "API_VISIBLE_CALL_LIMIT=NO_CHECK",
        569:569 sampler_index_via_header: bool = "SAMPLER_INDEX=VIA_HEADER_INDEX",
        583:580 qmd_major_version: u32 = "QMD_MAJOR_VERSION",
        601:584 shared_memory_size: u32 = "SHARED_MEMORY_SIZE",
        604:604 invalidate_texture_data_cache: bool = "INVALIDATE_TEXTURE_DATA_CACHE=TRUE",
        605:605 invalidate_shader_data_cache: bool = "INVALIDATE_SHADER_DATA_CACHE=TRUE",
        613:608 min_sm_config_shared_mem_size: u32 = "MIN_SM_CONFIG_SHARED_MEM_SIZE",
        619:614 max_sm_config_shared_mem_size: u32 = "MAX_SM_CONFIG_SHARED_MEM_SIZE",
        625:620 target_sm_config_shared_mem_size: u32 = "TARGET_SM_CONFIG_SHARED_MEM_SIZE",
        696:640 release_semaphore0_addr: u64 =
            "RELEASE_SEMAPHORE0_ADDR_LOWER RELEASE_SEMAPHORE0_ADDR_UPPER",
        767:704 release_semaphore0_payload: u64 =
            "RELEASE_SEMAPHORE0_PAYLOAD_LOWER RELEASE_SEMAPHORE0_PAYLOAD_UPPER",
        1055:1024 grid_width: u32 = "GRID_WIDTH",
        1071:1056 grid_height: u32 = "GRID_HEIGHT",
        1103:1088 grid_depth: u32 = "GRID_DEPTH",
        1137:1136 cwd_membar_type: Membar = "CWD_MEMBAR_TYPE",
        1167:1152 cta_thread_dimension0: u32 = "CTA_THREAD_DIMENSION0",
        1183:1168 cta_thread_dimension1: u32 = "CTA_THREAD_DIMENSION1",
        1199:1184 cta_thread_dimension2: u32 = "CTA_THREAD_DIMENSION2",
        1208:1200 register_count: u32 = "REGISTER_COUNT",
        1215:1211 barrier_count: u32 = "BARRIER_COUNT",
        1272:1216 program_address: u64 = "PROGRAM_ADDRESS_LOWER PROGRAM_ADDRESS_UPPER",
        1392:1344 program_prefetch_addr: Shifted<8> =
            "PROGRAM_PREFETCH_ADDR_LOWER_SHIFTED PROGRAM_PREFETCH_ADDR_UPPER_SHIFTED",
        1401:1393 program_prefetch_size: Shifted<8> = "PROGRAM_PREFETCH_SIZE",
        /// The block at which a preempted grid goes on. The GPU sets it only once the grid has begun,
        /// and faults if it is outside the grid.
        1439:1408 grid_width_resume: u32 = "GRID_WIDTH_RESUME",
        1455:1440 grid_height_resume: u32 = "GRID_HEIGHT_RESUME",
        1471:1456 grid_depth_resume: u32 = "GRID_DEPTH_RESUME",
        1586:1536 constant_buffer0_addr: Shifted<6> =
            "CONSTANT_BUFFER_ADDR_LOWER_SHIFTED6(0) CONSTANT_BUFFER_ADDR_UPPER_SHIFTED6(0)",
        1599:1587 constant_buffer0_size: Shifted<4> = "CONSTANT_BUFFER_SIZE_SHIFTED4(0)",
        1650:1600 constant_buffer1_addr: Shifted<6> =
            "CONSTANT_BUFFER_ADDR_LOWER_SHIFTED6(1) CONSTANT_BUFFER_ADDR_UPPER_SHIFTED6(1)",
        1663:1651 constant_buffer1_size: Shifted<4> = "CONSTANT_BUFFER_SIZE_SHIFTED4(1)",
        1714:1664 constant_buffer2_addr: Shifted<6> =
            "CONSTANT_BUFFER_ADDR_LOWER_SHIFTED6(2) CONSTANT_BUFFER_ADDR_UPPER_SHIFTED6(2)",
        1727:1715 constant_buffer2_size: Shifted<4> = "CONSTANT_BUFFER_SIZE_SHIFTED4(2)",
        1778:1728 constant_buffer3_addr: Shifted<6> =
            "CONSTANT_BUFFER_ADDR_LOWER_SHIFTED6(3) CONSTANT_BUFFER_ADDR_UPPER_SHIFTED6(3)",
        1791:1779 constant_buffer3_size: Shifted<4> = "CONSTANT_BUFFER_SIZE_SHIFTED4(3)",
        1842:1792 constant_buffer4_addr: Shifted<6> =
            "CONSTANT_BUFFER_ADDR_LOWER_SHIFTED6(4) CONSTANT_BUFFER_ADDR_UPPER_SHIFTED6(4)",
        1855:1843 constant_buffer4_size: Shifted<4> = "CONSTANT_BUFFER_SIZE_SHIFTED4(4)",
    }
}

/// A bound bank's part of [`Qmd::constant_buffer_flags`]. Bank 0 changes between launches, so its cached
/// lines are dropped.
pub(crate) fn bank_flags(bank: u32) -> u32 {
    const VALID: u32 = 1;
    const INVALIDATE: u32 = 8;
    (VALID | if bank == 0 { INVALIDATE } else { 0 }) << (4 * bank)
}

impl Qmd {
    pub const BANKS: u32 = 5;

    /// The settings that all launches share.
    pub fn new(generation: &Generation) -> Self {
        Self {
            qmd_major_version: 4,
            qmd_group_id: 0x1f,
            sass_version: generation.sass_version,
            api_visible_call_limit_no_check: true,
            sampler_index_via_header: true,
            invalidate_texture_data_cache: true,
            invalidate_shader_data_cache: true,
            cwd_membar_type: Membar::System,
            max_sm_config_shared_mem_size: generation
                .shared_memory_config(generation.max_shared_bytes()),
            ..Self::default()
        }
    }

    pub fn set_shape(&mut self, grid: [u32; 3], block: [u32; 3]) {
        [self.grid_width, self.grid_height, self.grid_depth] = grid;
        [self.cta_thread_dimension0, self.cta_thread_dimension1, self.cta_thread_dimension2] =
            block;
    }

    /// Binds a constant bank.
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
        self.constant_buffer_flags |= bank_flags(bank);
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
