//! The thresholds of the GPU's optimisations. They decide speed, and never a result.
//!
//! Lengths count LLVM instructions. The costs by which loops get polls are in `suspend::cost`.

// Full unrolling, in `optimise`.

/// The most that LLVM's cost model may charge for a fully unrolled loop. LLVM's own 300 leaves a loop
/// with a few iterations of a long body rolled, and the private arrays that it indexes in memory.
pub const FULL_UNROLL_COST: u32 = 700;

// Partial unrolling, in `unroll-load-loops`.

/// The iterations that are joined, and so how many times more loads a thread has in flight. Each load
/// holds a register until it arrives.
pub const LOAD_LOOP_UNROLL_FACTOR: u32 = 4;

/// In a longer body, the arithmetic of other warps covers the wait for a load.
pub const LOAD_LOOP_MAX_LENGTH: usize = 48;

/// A body with more loads already has as many in flight as unrolling gives a body with one.
pub const LOAD_LOOP_MAX_LOADS: usize = LOAD_LOOP_UNROLL_FACTOR as usize - 1;

// Wide and shared loads, in `unroll-row-walks` and `share-loads`.

/// The longest that the unrolled loop may be. It then still fits an SM's cache of instructions.
pub const ROW_WALK_MAX_LENGTH: usize = 3000;

/// At least this part of a loop's loads must become wider.
pub const ROW_WALK_MIN_SHARE: f32 = 0.3;

/// A value that is kept for a later load holds a register meanwhile.
pub const SHARED_LOAD_MAX_DISTANCE: usize = 1500;

// Tests for NaN, in `batch-nan-tests`.

/// With fewer values, the branch costs as much as their selects.
pub const MIN_BATCHED_NAN_TESTS: u32 = 4;

// Thread coarsening, in `coarsen`.

/// The groups that a coarse block may run. The largest number that keeps within
/// [`COARSE_MAX_LENGTH`] is taken.
pub const COARSE_FACTORS: [u32; 2] = [4, 2];

/// The most that all copies of the kernel in a coarse block may take together. A longer kernel
/// spends little of its time waiting for its first loads, and copies would only lengthen its build.
pub const COARSE_MAX_LENGTH: usize = 800;

/// What a division of floats counts in that length, since `expand-divisions` runs later.
pub const DIVISION_LENGTH: usize = 10;

/// A range with fewer work-items does not fill the GPU twice with coarse blocks.
pub const COARSE_MIN_ITEMS: u64 = 1 << 21;

/// An axis other than the first needs so many groups, or too many would be left over.
pub const COARSE_MIN_GROUPS: u32 = 32;

/// With so many barriers, the groups of a coarse block run in step.
pub const IN_STEP_MIN_BARRIERS: usize = 3;

/// The groups that run in step to share a loop's loads. Each holds its own values in registers.
pub const IN_STEP_LOOP_FACTOR: u32 = 2;

/// Like [`COARSE_MAX_LENGTH`]. Groups in step share all their waits, and so gain in longer kernels too.
pub const IN_STEP_MAX_LENGTH: usize = 1600;

/// The most local memory for all groups of a block. Every GPU has that much for each thread of a full SM.
pub const IN_STEP_LOCAL_BYTES_PER_THREAD: u64 = 64;

/// The same for a whole block. With the `local` arguments' own room, it fits on every GPU.
pub const IN_STEP_LOCAL_BYTES: u64 = 32 << 10;

// Additions as multiplications, in `balance-additions`.

/// A block with fewer shifts and logical operations does not keep their unit busy.
pub const BALANCE_MIN_OPERATIONS: usize = 64;

/// A longer loop, such as one around all of SHA-256, loses more by the added instructions than it gains.
pub const BALANCE_MAX_LOOP_LENGTH: usize = 1000;
