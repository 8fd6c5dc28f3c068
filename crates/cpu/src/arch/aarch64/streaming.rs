//! Plain copies, since these cores notice a stream of stores and keep it out of the caches themselves.

pub use std::ptr::{copy_nonoverlapping as read, copy_nonoverlapping as write};
use std::sync::atomic::{self, Ordering};

/// The bytes that [`write_blocks`] takes from its source at a time.
pub const BLOCK: usize = 128;

#[inline]
pub fn fence() {
    atomic::fence(Ordering::SeqCst);
}

/// Whether [`write_blocks`] is better than a plain copy.
#[inline]
pub fn can_write_blocks() -> bool {
    false
}

/// Writes `length` bytes. `source` gives up to a block of those at an offset.
///
/// # Safety
/// `to` has `length` bytes.
pub unsafe fn write_blocks(to: *mut u8, length: usize, source: impl Fn(usize) -> *const u8) {
    for offset in (0..length).step_by(BLOCK) {
        // SAFETY: the caller's promise.
        unsafe { to.add(offset).copy_from(source(offset), BLOCK.min(length - offset)) }
    }
}
