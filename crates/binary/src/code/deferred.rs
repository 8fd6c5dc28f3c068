//! Atomic updates that a thread sums up in tables, and applies when its part of a launch is done.

use serde::{Deserialize, Serialize};

/// The entries in a table. They fit the second cache, and only those in use get pages.
pub const ENTRIES: u32 = 1 << 17;

/// A kernel has at most one table for each of so many buffers.
pub const MAX_TABLES: usize = 4;

/// An entry's tag is its element's offset in bytes with this bit flipped. An offset may be negative, where
/// the argument points into an allocation, but is never the least int.
pub const TAG_BIT: u32 = 1 << 31;

/// All zeros make an empty table. The address of a thread's first table follows the launch block.
#[repr(C, align(64))]
pub struct Table {
    /// Each entry is a tag and a value, both as wide as the element. An element's index modulo
    /// [`ENTRIES`] picks its entry.
    pub entries: [u64; 2 * ENTRIES as usize],
    /// The entries that are in use.
    pub used: [u32; ENTRIES as usize],
    pub used_count: u32,
}

/// What one table holds.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Deferred {
    /// The place of the buffer's address in the launch block.
    pub argument: u32,
    pub operation: Operation,
    /// Whether the elements have 64 bits, and not 32.
    pub is_wide: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Operation {
    Add,
    Subtract,
    And,
    Or,
    Xor,
    SignedMax,
    SignedMin,
    UnsignedMax,
    UnsignedMin,
}

/// Where the tables' address lies, after a launch block of this size.
pub fn address_offset(block_size: u32) -> u32 {
    block_size.next_multiple_of(8)
}
