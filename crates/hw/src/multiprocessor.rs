//! How many threads an SM holds. The rules are the same on every GPU since Turing.

/// The threads that run in step.
pub const WARP_SIZE: u32 = 32;

pub const CACHE_LINE_BYTES: u32 = 128;

/// An SM has this many partitions. Each has its share of the registers, and a warp stays in one.
const PARTITIONS: u32 = 4;

/// A thread's registers are allocated in multiples of this.
const REGISTER_GRANULE: u32 = 8;

/// The most that one SM holds at once.
#[derive(Clone, Copy, Debug)]
pub struct Multiprocessor {
    pub warps: u32,
    pub blocks: u32,
    pub registers: u32,
}

impl Multiprocessor {
    pub const MOST_REGISTERS_PER_THREAD: u32 = 255;

    /// How many blocks it holds at once, if shared memory is no limit.
    #[inline]
    pub fn resident_blocks(&self, threads: u32, registers: u32) -> u32 {
        let warp_registers = registers.max(1).next_multiple_of(REGISTER_GRANULE) * WARP_SIZE;
        let warps = self.registers / PARTITIONS / warp_registers * PARTITIONS;
        (warps.min(self.warps) / threads.div_ceil(WARP_SIZE)).min(self.blocks)
    }

    /// The most registers a thread with which it still holds a block of this size.
    pub fn max_registers(&self, threads: u32) -> u32 {
        let each = self.registers / threads.next_multiple_of(PARTITIONS * WARP_SIZE);
        (each - each % REGISTER_GRANULE).min(Self::MOST_REGISTERS_PER_THREAD)
    }
}
