//! Finds accesses to a byte whose order the kernel does not fix.

use super::{Illegal, Result, require};
use crate::language::Atomic;

const NOBODY: u16 = 0;
const SEVERAL: u16 = u16::MAX;

/// Who accesses memory, and after how many barriers that fence it.
#[derive(Clone, Copy, Default)]
pub struct Visitor {
    /// From 1.
    pub group: u16,
    pub epoch: u16,
    pub item: u16,
}

impl Visitor {
    fn precedes(self, later: Visitor) -> bool {
        self.group == NOBODY
            || self.group == later.group && (self.epoch != later.epoch || self.item == later.item)
    }

    fn add(&mut self, later: Visitor) {
        if self.precedes(later) {
            *self = later;
        } else if self.group == later.group {
            self.item = SEVERAL;
        } else {
            self.group = SEVERAL;
        }
    }
}

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
    /// An atomic operation whose result is not used. Those of one kind commute.
    Accumulate(Atomic),
}

#[derive(Clone, Copy, Default)]
pub struct History {
    readers: Visitor,
    writer: Visitor,
    accumulators: Visitor,
    accumulation: Option<Atomic>,
}

impl History {
    pub fn record(&mut self, access: Access, visitor: Visitor) -> Result<()> {
        let [follows_reads, follows_write, follows_accumulation] =
            [self.readers, self.writer, self.accumulators].map(|past| past.precedes(visitor));
        let is_ordered = match access {
            Access::Read => {
                self.readers.add(visitor);
                follows_accumulation
            }
            Access::Write => {
                self.writer = visitor;
                follows_reads && follows_accumulation
            }
            Access::Accumulate(op) => {
                let op = if op == Atomic::Sub { Atomic::Add } else { op };
                self.accumulators.add(visitor);
                let commutes = self.accumulation.replace(op) == Some(op);
                follows_reads && (commutes || follows_accumulation)
            }
        };
        require(is_ordered && follows_write, Illegal::Race)
    }
}
