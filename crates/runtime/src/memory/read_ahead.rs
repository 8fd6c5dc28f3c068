//! Libraries let programs index a GPU's buffer from the host, and make a read of each element. A read takes as long for
//! one as for a hundred. So the second one in a line fetches all of that, and later ones need no GPU.
//!
//! It holds only for a buffer that one in-order queue has to itself, since that orders the fetch with every write.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};

use smallvec::{SmallVec, smallvec};

use crate::device::{CopyOp, Op, Rows, Space};
use crate::sync::Mutex;

const LINE_BYTES: usize = 512;
const LONGEST_READ: usize = 64;

/// Only the ops of [`ReadAhead::reroute`] touch the bytes.
pub(crate) type Line = Arc<[AtomicU8; LINE_BYTES]>;

/// An in-order queue, by its address.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) struct Sequence(pub usize);

impl Sequence {
    const NONE: Self = Self(0);
    /// Stands for an out-of-order queue too.
    pub const SEVERAL: Self = Self(1);
}

/// A queue's commands come here under its lock, in the order in which they go to its stream.
#[derive(Default)]
pub(crate) struct ReadAhead {
    /// The [`Sequence`] of all commands so far. It changes only under the lock.
    user: AtomicUsize,
    /// Spares a launch the lock.
    has_read: AtomicBool,
    /// The start of the line that the last command read in, and its bytes once they are fetched.
    last_read: Mutex<Option<(usize, Option<Line>)>>,
}

impl ReadAhead {
    /// For any other command. Some kernels write what their program has declared read-only.
    #[inline]
    pub fn note_use(&self, sequence: Sequence) {
        let is_known = [sequence, Sequence::SEVERAL].contains(&Sequence(self.user.load(Relaxed)));
        if !is_known || self.has_read.load(Relaxed) {
            let mut last_read = self.last_read.lock();
            self.admit(sequence);
            *last_read = None;
            self.has_read.store(false, Relaxed);
        }
    }

    /// Returns whether the sequence is the only one.
    fn admit(&self, sequence: Sequence) -> bool {
        let is_alone = [sequence, Sequence::NONE].contains(&Sequence(self.user.load(Relaxed)));
        let user = if is_alone { sequence } else { Sequence::SEVERAL };
        self.user.store(user.0, Relaxed);
        user != Sequence::SEVERAL
    }

    /// For a `read` of `bytes` from a GPU's buffer of `size`: other ops, and the line that must outlive them.
    pub fn reroute(
        &self,
        sequence: Sequence,
        read: CopyOp,
        bytes: Range<usize>,
        size: usize,
    ) -> Option<(SmallVec<[Op; 1]>, Line)> {
        let (lead, mut last_read) = (bytes.start % LINE_BYTES, self.last_read.lock());
        if !self.admit(sequence) || bytes.len() > LONGEST_READ.min(LINE_BYTES - lead) {
            return None;
        }
        self.has_read.store(true, Relaxed);
        let start = bytes.start - lead;
        let Some((_, line)) = last_read.as_mut().filter(|last| last.0 == start) else {
            *last_read = Some((start, None));
            return None;
        };
        let on_host =
            |line: &Line, offset| Rows::linear(Space::Host, line[offset..].as_ptr() as u64);
        let mut ops = smallvec![];
        let line = line.get_or_insert_with(|| {
            let line = Arc::new([const { AtomicU8::new(0) }; LINE_BYTES]);
            let from = Rows::linear(Space::Device, read.from.address - lead as u64);
            let extent = [LINE_BYTES.min(size - start), 1, 1];
            ops.push(Op::Copy(CopyOp { from, to: on_host(&line, 0), extent }));
            line
        });
        ops.push(Op::Copy(CopyOp { from: on_host(line, lead), ..read }));
        Some((ops, line.clone()))
    }
}
