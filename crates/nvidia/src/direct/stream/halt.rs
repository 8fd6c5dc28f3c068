//! The words through which a suspended launch stops its stream.
//!
//! A launch that leaves work undone writes its *serial* to two places. In the *control* block, in video
//! memory, the launches behind it see that and do nothing. In the *notice*, in pinned memory, the host
//! sees from which point on a reached fence does not mean that the work is complete.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferrule_binary::code::nvidia::Control;
use ferrule_runtime::Result;
use ferrule_runtime::device::Placement;

use crate::direct::memory::Buffer;
use crate::direct::transfer::Transfers;

/// A serial is a point, and then this many bits for the launch's index in the point.
pub const INDEX_BITS: u32 = 16;

pub struct Halt {
    pub control: Buffer,
    /// The notice, and a word that takes its place for a launch that a thread is waiting for anyway.
    notices: Buffer,
}

pub fn serial(point: u64, index: u64) -> u64 {
    point << INDEX_BITS | index
}

pub fn point_of(serial: u64) -> u64 {
    serial >> INDEX_BITS
}

impl Halt {
    pub fn new(transfers: &Arc<Transfers>) -> Result<Self> {
        let memory = &transfers.connection.memory;
        let control = memory.allocate(Control::BYTES as usize, Placement::Device)?;
        transfers.clear(&control, Control::BYTES as usize)?;
        let halt =
            Self { control, notices: memory.allocate(2 * size_of::<u64>(), Placement::Shared)? };
        halt.set_notice(0);
        Ok(halt)
    }

    fn notice_word(&self) -> &AtomicU64 {
        // SAFETY: the buffer is aligned host memory, and lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.notices.address() as *mut u64) }
    }

    /// The serial of the launch that has halted the stream, or 0.
    #[inline]
    pub fn notice(&self) -> u64 {
        self.notice_word().load(Ordering::Acquire)
    }

    pub fn set_notice(&self, serial: u64) {
        self.notice_word().store(serial, Ordering::Release);
    }

    pub fn notice_address(&self) -> u64 {
        self.notices.address()
    }

    /// An address for the notice of a launch whose halt the host need not be told of.
    pub fn unread_notice_address(&self) -> u64 {
        self.notices.address() + size_of::<u64>() as u64
    }

    /// The first point that is not complete although its fence is reached. Read it after the fence.
    #[inline]
    pub fn halted_point(&self) -> Option<u64> {
        Some(point_of(self.notice())).filter(|&point| point != 0)
    }
}
