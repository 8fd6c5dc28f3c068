//! Constant bank 0, as code from NVIDIA's assembler reads it on sm_90.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Threads see their stack end here in local memory.
pub const STACK_TOP: u32 = 0xff_fdc0;

/// The local memory between [`STACK_TOP`] and the window's end.
pub const STACK_RESERVE: u32 = 0x100_0000 - STACK_TOP;

/// The start of the bank. Zeros follow it, up to the kernel's parameters.
#[derive(Clone, Copy, Debug, Default, FromBytes, Immutable, IntoBytes, KnownLayout, PartialEq)]
#[repr(C)]
pub struct Prologue {
    pub block: [u32; 3],
    pub grid: [u32; 3],
    pub shared_window: u64,
    pub local_window: u64,
    pub stack_top: u32,
    pub dynamic_shared_bytes: u32,
}
