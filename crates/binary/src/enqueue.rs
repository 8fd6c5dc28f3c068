//! How a kernel asks the host to run a block. `builtins/abi.h` in the compiler mirrors these structs.
//!
//! A block is a kernel of its program. Its first argument is the address of the *literal*, which holds
//! what the block has captured, and any others are `local`.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// OpenCL C's `ndrange_t`, where a local size of zero leaves the choice to the driver.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct BlockRange {
    pub dimensions: u32,
    pub padding: u32,
    pub offset: [u64; 3],
    pub global_size: [u64; 3],
    pub local_size: [u64; 3],
}

/// The arguments of `enqueue_kernel` and `enqueue_marker`. An address is 0 where there is nothing.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout)]
#[repr(C)]
pub struct EnqueueRequest {
    pub queue: u64,
    /// The address of a [`BlockRange`]; a marker has none.
    pub range: u64,
    /// The addresses of `wait_count` events, and of the place for the new one.
    pub waits: u64,
    pub event: u64,
    pub literal: u64,
    /// The address of a 64-bit size for each `local` argument.
    pub local_sizes: u64,
    /// The block's index among the program's kernels.
    pub kernel_index: u32,
    pub literal_size: u32,
    pub wait_count: u32,
    pub local_count: u32,
}

/// `CLK_NULL_EVENT`.
pub const NULL_EVENT: u64 = u64::MAX;

/// The codes of OpenCL C's `enqueue_kernel`.
pub mod status {
    pub const OUT_OF_RESOURCES: i32 = -5;
    pub const INVALID_ARG_SIZE: i32 = -51;
    pub const INVALID_EVENT_WAIT_LIST: i32 = -57;
    pub const EVENT_ALLOCATION_FAILURE: i32 = -100;
    pub const ENQUEUE_FAILURE: i32 = -101;
    pub const INVALID_QUEUE: i32 = -102;
    pub const INVALID_NDRANGE: i32 = -160;
    pub const DEVICE_QUEUE_FULL: i32 = -161;
}
