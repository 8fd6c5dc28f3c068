//! Kernels for NVIDIA GPUs.

use serde::{Deserialize, Serialize};

/// A kernel's one parameter is the launch block, followed by a `u32`: how many blocks at the start of
/// each row of the grid are coarse.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct NvidiaCode {
    /// The instructions, then the constant banks and tables. To be loaded at a multiple of
    /// [`NvidiaCode::ALIGN`].
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    pub instruction_bytes: u32,
    /// Offsets of the 64-bit words to which the image's address is added.
    pub relocations: Vec<u32>,
    /// Every constant bank but 0, which holds the launch block.
    pub banks: Vec<Bank>,
    pub registers: u32,
    pub barriers: u32,
    /// The shared memory before that of the `local` arguments; 0 if the kernel uses none at all.
    pub shared_bytes: u32,
    /// One thread's stack.
    pub stack_bytes: u32,
    /// The consecutive groups that a coarse block runs. Any other block runs one.
    pub coarse_groups: u32,
}

impl NvidiaCode {
    pub const ALIGN: usize = 256;
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Bank {
    pub index: u32,
    pub offset: u32,
    pub bytes: u32,
}
