//! How a launch reaches a kernel, on every device.
//!
//! A kernel receives one *launch block*: a [`LaunchHeader`], then each argument at the offset that
//! its [`ArgInfo`](crate::program::ArgInfo) gives. `builtins/abi.h` in the compiler mirrors these
//! structs, and a test there compares the layouts.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The most work-items in a group, on every device.
pub const MAX_GROUP_SIZE: u32 = 1024;

/// Alignment of buffers, of local memory and of each `local` argument: that of `long16`.
pub const MAX_ALIGN: u32 = 128;

/// The start of a launch block. Unused dimensions have size 1 and offset 0.
///
/// All groups that run with one header have the same size. A range with partial groups, or with
/// more groups than a device starts at once, runs as several pieces that differ in `local_size` and
/// `first_group`.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, PartialEq)]
#[repr(C)]
pub struct LaunchHeader {
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    /// The number of groups in the whole range.
    pub num_groups: [u64; 3],
    /// The id of this piece's first group.
    pub first_group: [u64; 3],
    /// The size of this piece's groups.
    pub local_size: [u32; 3],
    pub enqueued_local_size: [u32; 3],
    pub work_dim: u32,
    /// Bytes that all `local` arguments take together.
    pub dynamic_local_bytes: u32,
    /// Device address of the program's variables, or 0.
    pub globals: u64,
    /// Device address of the printf buffer, or 0.
    pub printf_buffer: u64,
}

/// An image argument, stored by value in the launch block. Pixels lie in linear memory.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, PartialEq)]
#[repr(C)]
pub struct ImageDescriptor {
    /// Device address of the first pixel.
    pub data: u64,
    pub row_pitch: u64,
    /// Bytes between the slices of a 3D image, or between the layers of any array.
    pub slice_pitch: u64,
    pub width: u32,
    /// 1 where the image has no such dimension; likewise `depth` and `array_size`.
    pub height: u32,
    pub depth: u32,
    pub array_size: u32,
    /// A `cl_channel_order`.
    pub channel_order: u32,
    /// A `cl_channel_type`.
    pub channel_type: u32,
    /// At least 1. Each level follows the one before it without a gap, and has no padding.
    pub mip_levels: u32,
    pub unused: u32,
}

/// The start of a pipe's memory. The packets follow, in a ring.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, PartialEq)]
#[repr(C)]
pub struct PipeHeader {
    pub writing: PipeEnd,
    pub reading: PipeEnd,
    pub packet_size: u32,
    pub capacity: u32,
    pub unused: u64,
}

/// What the writers of a pipe share, or its readers.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, PartialEq)]
#[repr(C)]
pub struct PipeEnd {
    /// The packets that may still be reserved. It is below zero while a reservation is failing.
    pub available: i64,
    /// The packets that have ever been reserved.
    pub position: u64,
    /// The high half counts packets that the other end has yet to get, and the low half reservations
    /// that are not committed.
    pub pending: u64,
}

/// The bits of a sampler argument, which are those of OpenCL C's `CLK_*` constants.
pub mod sampler {
    pub const NORMALIZED_COORDS: u32 = 1;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;
    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;

    // OpenCL C has no names for the rest, so they are zero in the samplers that kernels make.
    pub const MIP_FILTER_LINEAR: u32 = 0x40;
    /// Each limit on the level of detail is a multiple of `1 / LOD_UNIT` in the bits of `LOD_MASK`. The
    /// upper limit is inverted.
    pub const LOD_MIN_SHIFT: u32 = 8;
    pub const LOD_MAX_SHIFT: u32 = 20;
    pub const LOD_MASK: u32 = 0xfff;
    pub const LOD_UNIT: u32 = 256;
}
