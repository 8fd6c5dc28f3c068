//! Finds accesses to a byte whose order the kernel does not fix.

use super::{Illegal, Result, require};
use crate::language::Atomic;

const NOBODY: u16 = 0;
const SEVERAL: u16 = u16::MAX;

/// Who accesses memory, and when.
#[derive(Clone, Copy, Default)]
pub struct Visitor {
    /// From 1.
    pub group: u16,
    /// The group's barriers so far that fence this memory.
    pub epoch: u16,
    pub sub_group: u16,
    /// Likewise, the sub-group's.
    pub sub_epoch: u16,
    pub item: u16,
}

impl Visitor {
    fn precedes(self, later: Visitor) -> bool {
        let in_sub_group = self.sub_epoch != later.sub_epoch || self.item == later.item;
        let in_group =
            self.epoch != later.epoch || self.sub_group == later.sub_group && in_sub_group;
        self.group == NOBODY || self.group == later.group && in_group
    }

    fn add(&mut self, later: Visitor) {
        if self.precedes(later) {
            *self = later;
        } else if self.group != later.group {
            self.group = SEVERAL;
        } else if self.sub_group != later.sub_group {
            self.sub_group = SEVERAL;
        } else {
            self.item = SEVERAL;
        }
    }
}

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
    /// An atomic operation whose place in the order of all matters.
    Exchange,
    /// An atomic operation whose result is not used. Those of one kind commute.
    Accumulate(Atomic),
}

#[derive(Clone, Copy, Default)]
pub struct History {
    readers: Visitor,
    writer: Visitor,
    is_writer_atomic: bool,
    accumulators: Visitor,
    accumulation: Option<Atomic>,
}

impl History {
    pub fn record(&mut self, access: Access, visitor: Visitor) -> Result<()> {
        let [follows_reads, follows_write, follows_accumulation] =
            [self.readers, self.writer, self.accumulators].map(|past| past.precedes(visitor));
        let was_atomic = self.is_writer_atomic;
        let (follows_plain, follows_atomics) = match access {
            Access::Read => {
                self.readers.add(visitor);
                (follows_write && follows_accumulation, true)
            }
            Access::Write => {
                (self.writer, self.is_writer_atomic) = (visitor, false);
                (follows_reads && follows_write && follows_accumulation, true)
            }
            Access::Exchange => {
                (self.writer, self.is_writer_atomic) = (visitor, true);
                (
                    follows_reads && (follows_write || was_atomic),
                    follows_write && follows_accumulation,
                )
            }
            Access::Accumulate(op) => {
                let op = if op == Atomic::Sub { Atomic::Add } else { op };
                self.accumulators.add(visitor);
                let commutes = self.accumulation.replace(op) == Some(op);
                (
                    follows_reads && (follows_write || was_atomic),
                    follows_write && (commutes || follows_accumulation),
                )
            }
        };
        require(follows_plain, Illegal::Race)?;
        require(follows_atomics, Illegal::Unspecified)
    }
}
