//! One grid of blocks: its descriptor, and how long it may hold the GPU.

use std::borrow::Cow;
use std::mem::offset_of;
use std::sync::Arc;

use ferrule_binary::code::nvidia::{Control, Trailer};
use ferrule_hw::WARP_SIZE;
use ferrule_hw::bank::{Prologue, STACK_TOP};
use ferrule_hw::qmd::Qmd;
use ferrule_runtime::device::LaunchBlock;
use zerocopy::IntoBytes;

use super::program::Program;
use crate::common::grid;
use crate::direct::memory::{LOCAL_WINDOW, SHARED_WINDOW};

/// Kernels that need no more than this share one split of the cache, and switch without a pause.
const LEAST_CARVE_OUT: u32 = 32 << 10;

/// Nothing stops a launch without polls, so one with a higher estimate runs in pieces.
pub const PIECE_NANOSECONDS: u64 = 200_000_000;

/// What starting a launch takes, and starting a block.
const LAUNCH_NANOSECONDS: u64 = 2000;
const BLOCK_NANOSECONDS: u64 = 2;

/// A launch that polls ends by its deadline. Its estimate, which stays within these bounds, only limits
/// how many launches a halt can make run again.
const POLLING_NANOSECONDS: [u64; 2] = [100_000, 25_000_000];

#[derive(Clone)]
pub struct Launch<'a> {
    pub program: Arc<Program>,
    pub block: Cow<'a, LaunchBlock>,
    pub grid: [u32; 3],
    pub trailer: Trailer,
    /// Where the threads' stacks start.
    pub stack_top: u32,
    /// The blocks that an SM holds at once, if shared memory is no limit.
    per_sm: u32,
}

impl<'a> Launch<'a> {
    #[inline]
    pub fn new(program: Arc<Program>, groups: [u32; 3], block: Cow<'a, LaunchBlock>) -> Self {
        let threads = block.header().local_size.iter().product();
        let registers = program.template.register_count;
        let per_sm = program.generation.multiprocessor.resident_blocks(threads, registers).max(1);
        let (grid, trailer) =
            grid::plan(groups, program.grouping, per_sm * program.sm_count, &program.direction);
        Self { program, block, grid, trailer, stack_top: STACK_TOP, per_sm }
    }

    pub fn to_owned(&self) -> Launch<'static> {
        let Self { grid, trailer, stack_top, per_sm, .. } = *self;
        let (program, block) = (self.program.clone(), Cow::Owned(LaunchBlock::clone(&self.block)));
        Launch { program, block, grid, trailer, stack_top, per_sm }
    }

    pub fn polls(&self) -> bool {
        self.program.suspendable.is_some()
    }

    pub fn threads(&self) -> u32 {
        self.block.header().local_size.iter().product()
    }

    pub fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).product()
    }

    /// The most blocks that run at one time.
    pub fn resident_blocks(&self) -> u64 {
        self.blocks().min((self.per_sm * self.program.sm_count).into())
    }

    /// The memory that holds one suspended block; 0 if the launch does not poll.
    pub fn slot_bytes(&self) -> u64 {
        let dynamic = self.block.header().dynamic_local_bytes;
        self.program.suspendable.as_ref().map_or(0, |it| it.slot_bytes(self.threads(), dynamic))
    }

    /// One thread's local memory.
    pub fn stack_bytes(&self) -> u32 {
        self.program.stack_bytes + (STACK_TOP - self.stack_top)
    }

    /// What each block adds to the launch's time.
    #[inline]
    fn nanoseconds_per_block(&self) -> f32 {
        let Program { block_nanoseconds, grouping, generation, sm_count, .. } = *self.program;
        let coarse_groups = grouping.coarseness.groups;
        let groups = if self.trailer.coarse > 0 { coarse_groups } else { 1 };
        let per_sm =
            self.per_sm.min(generation.max_shared_bytes() / self.program.shared_bytes(&self.block));
        // An SM with few warps waits for each instruction, so it is at most 8 times as quick as a full one.
        let warps = self.threads().div_ceil(WARP_SIZE) as f32;
        let share = (warps / generation.multiprocessor.warps as f32).max(0.125 / per_sm as f32);
        let each = block_nanoseconds as f32 * groups as f32 * share;
        each / (coarse_groups * sm_count) as f32 + BLOCK_NANOSECONDS as f32
    }

    /// An upper estimate of the GPU's time.
    #[inline]
    pub fn nanoseconds(&self) -> u64 {
        let all = (self.blocks() as f32 * self.nanoseconds_per_block()) as u64;
        let all = all.max(self.program.block_nanoseconds / 8).saturating_add(LAUNCH_NANOSECONDS);
        if self.polls() { all.clamp(POLLING_NANOSECONDS[0], POLLING_NANOSECONDS[1]) } else { all }
    }

    /// A launch that polls has one bit for each block, to note those that were skipped.
    pub fn has_too_many_blocks(&self) -> bool {
        self.polls() && self.blocks() > Control::MOST_BLOCKS
    }

    /// Parts of the grid that the GPU may be given, in the order of their blocks.
    pub fn pieces(&self) -> impl Iterator<Item = Launch<'_>> {
        let timely = (PIECE_NANOSECONDS as f32 / self.nanoseconds_per_block()) as u64;
        let mut room =
            if self.polls() { Control::MOST_BLOCKS } else { timely.max(self.resident_blocks()) };
        let size = self.grid.map(|length| {
            let length = room.clamp(1, length.into());
            room /= length;
            length as u32
        });
        let starts = move |axis: usize| (0..self.grid[axis]).step_by(size[axis] as usize);
        let rows = starts(2).flat_map(move |z| starts(1).map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| starts(0).map(move |x| [x, y, z])).map(move |first_block| {
            Launch {
                program: self.program.clone(),
                block: Cow::Borrowed(&self.block),
                grid: [0, 1, 2].map(|axis| size[axis].min(self.grid[axis] - first_block[axis])),
                trailer: Trailer { first_block, ..self.trailer },
                ..*self
            }
        })
    }

    pub fn parameters(&self) -> [&[u8]; 2] {
        let used = if self.polls() { size_of::<Trailer>() } else { offset_of!(Trailer, serial) };
        [self.block.bytes(), &self.trailer.as_bytes()[..used]]
    }

    /// The caller binds bank 0, which holds the prologue and the parameters.
    #[inline]
    pub fn describe(&self) -> (Qmd, Prologue) {
        let (header, mut qmd) = (self.block.header(), self.program.template);
        qmd.set_shape(self.grid, header.local_size);
        qmd.shader_local_memory_high_size = self.stack_bytes();

        // The rest of the cache serves global memory, so the carve-out is just enough for a full SM.
        let shared = self.program.shared_bytes(&self.block);
        let config =
            |bytes: u32| self.program.generation.shared_memory_config(bytes.max(LEAST_CARVE_OUT));
        qmd.shared_memory_size = shared;
        qmd.min_sm_config_shared_mem_size = config(shared);
        qmd.target_sm_config_shared_mem_size = config(shared * self.per_sm);

        let prologue = Prologue {
            block: header.local_size,
            grid: self.grid,
            shared_window: SHARED_WINDOW,
            local_window: LOCAL_WINDOW,
            stack_top: self.stack_top,
            dynamic_shared_bytes: header.dynamic_local_bytes,
        };
        (qmd, prologue)
    }
}
