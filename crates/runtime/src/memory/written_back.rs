//! The bytes that the last unmapping gave to a GPU. Until a command writes the memory, the host's copy
//! of them is current, and the next mapping needs no download.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::sync::Mutex;

/// Commands come here in the order in which they go to their streams. One that writes the bytes while
/// they are mapped for writing is a fault of the application.
#[derive(Default)]
pub(crate) struct WrittenBack {
    /// Spares a launch the lock.
    is_current: AtomicBool,
    bytes: Mutex<Range<usize>>,
}

impl WrittenBack {
    pub fn set(&self, bytes: Range<usize>) {
        let mut known = self.bytes.lock();
        *known = bytes;
        self.is_current.store(true, Relaxed);
    }

    #[inline]
    pub fn forget(&self) {
        if self.is_current.load(Relaxed) {
            self.is_current.store(false, Relaxed);
        }
    }

    /// Whether the host has these bytes. It may change them from now on.
    pub fn take(&self, bytes: Range<usize>) -> bool {
        let known = self.bytes.lock();
        self.is_current.swap(false, Relaxed) && known.start <= bytes.start && bytes.end <= known.end
    }
}
