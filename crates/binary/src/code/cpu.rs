//! Kernels for the CPU.

use serde::{Deserialize, Serialize};

use super::deferred::Deferred;
use super::workload::Workload;
use crate::check::Checks;

/// Runs the groups `first..end` of one line of groups. The line runs along [`CpuCode::leading`], and
/// `row` and `plane` are its ids in the other dimensions of [`dimension_order`]. Ids count from the
/// header's `first_group`. `local` holds the kernel's `local` variables and then its `local` arguments.
/// `private` has room for `slots` slots.
pub type GroupFn = unsafe extern "C" fn(
    block: *const u8,
    local: *mut u8,
    private: *mut u8,
    first: u32,
    end: u32,
    row: u32,
    plane: u32,
    slots: u32,
);

/// The import that gives the [`Memory`] in which an address lies, whichever thread owns that.
pub const MEMORY_FUNCTION: &str = "__ferrule_memory_at";

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(u32)]
pub enum Memory {
    Global,
    Local,
    Private,
}

/// The import that prints the record between two words of a printf buffer.
pub const PRINT_FUNCTION: &str = "__ferrule_print";

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct CpuCode {
    /// Code and constants, to be placed on a page boundary.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// Offset of the [`GroupFn`].
    pub entry: u32,
    /// Offsets of the 64-bit words to which the image's address is added.
    pub relocations: Vec<u32>,
    /// Offsets of the 64-bit words that get the address of a C library or compiler support function.
    pub imports: Vec<(u32, String)>,
    /// The bytes of local memory that the `local` arguments come after.
    pub static_local_bytes: u64,
    /// Private memory holds this many bytes for each slot. A slot has one work-item's variables.
    pub slot_bytes: u64,
    /// The stack frames of all its functions together.
    pub frame_bytes: u64,
    /// The number of slots; `None` for [`group_slots`].
    pub slots: Option<u32>,
    /// The dimension in which neighbouring work-items touch neighbouring memory.
    pub leading: usize,
    /// The work-items along that dimension that one pass of the vector code runs, if they may belong
    /// to several groups; else 1.
    pub step_columns: u32,
    /// Whether a group may wait for another, so that groups must start in order and side by side.
    pub groups_wait: bool,
    /// For each table of deferred updates. An alternative has the same.
    pub deferred: Vec<Deferred>,
    /// An upper bound on the instructions that a work-item runs, if the kernel has no loop.
    pub instructions: Option<u32>,
    /// Only quick code has one.
    pub workload: Workload,
    /// Whether this quick code may give other results than vector code, since a barrier may be missing.
    pub needs_lockstep: bool,
    pub symbols: Symbols,
    /// Only checked code has them.
    pub checks: Option<Checks>,
    /// How each region of the kernel was vectorised, or why it was not: one line each.
    pub report: String,
    /// The same kernel built another way, where only a measurement can tell which is faster.
    pub alternative: Option<Box<CpuCode>>,
}

/// What a debugger reads about an image.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Symbols {
    /// An ELF file.
    #[serde(with = "serde_bytes")]
    pub object: Vec<u8>,
    /// Offsets of its 64-bit words to which the image's address is added.
    pub addresses: Vec<u32>,
}

/// Private memory starts with this many bytes that lanes which are switched off may read and write.
/// As many lie before local memory and after private memory, where code may write back what it has read.
pub const SPARE_BYTES: u64 = 256;

/// This many bytes on each side of local memory can be read.
pub const LOCAL_MARGIN_BYTES: u64 = 4096;

/// Slots are a multiple of this, so that vectors in private memory are aligned.
pub const SLOT_ALIGN: u32 = 16;

/// The slots of a kernel whose work-items keep state across barriers. The count is an odd multiple of
/// [`SLOT_ALIGN`], which spreads a work-item's variables over the cache's sets.
pub fn group_slots(group_size: u32) -> u32 {
    group_size.next_multiple_of(SLOT_ALIGN) | SLOT_ALIGN
}

/// The leading dimension, then the others.
pub fn dimension_order(leading: usize) -> [usize; 3] {
    [[0, 1, 2], [1, 0, 2], [2, 0, 1]][leading]
}
