//! Command buffers, whose launches are described once.
//!
//! Their parameters stay in video memory. A replay writes only the descriptors, as one chain: the GPU
//! may change a descriptor that it runs, and replays may overlap, so each needs its own.

use std::sync::Arc;

use ferrule_runtime::Result;
use ferrule_runtime::device::{Op, Placement};

use crate::channel::append_bank;
use crate::memory::Buffer;
use crate::session::Session;
use crate::work::Work;

const BANK_ALIGN: usize = 128;

pub struct Recording {
    pub work: Vec<Work<'static>>,
    _banks: Buffer,
}

impl Recording {
    /// `None` if there are no ops, or the host has a part in them.
    pub fn new(session: &Arc<Session>, ops: &[Op]) -> Result<Option<Self>> {
        if ops.is_empty() || ops.iter().any(|op| matches!(op, Op::Copy(op) if op.involves_host())) {
            return Ok(None);
        }
        let (mut work, mut banks, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for op in ops {
            work.push(match session.work(op)? {
                Work::Launch(program, groups, block) => {
                    let (start, shape) = (banks.len(), program.shape(groups, &block));
                    append_bank(&shape.prologue, shape.parameters(&block), &mut banks);
                    banks.resize(banks.len().next_multiple_of(BANK_ALIGN), 0);
                    places.push(start as u64..banks.len() as u64);
                    Work::Described(program, Box::new(shape.qmd))
                }
                Work::Copy(op) => Work::Copy(op),
                Work::Fill(op) => Work::Fill(op),
                _ => return Ok(None),
            });
        }
        let buffer = session.memory.allocate(banks.len(), Placement::Device)?;
        session.upload(&banks, &buffer)?;
        let descriptors = work.iter_mut().filter_map(|work| match work {
            Work::Described(_, qmd) => Some(qmd),
            _ => None,
        });
        for (qmd, place) in descriptors.zip(places) {
            qmd.set_bank(0, buffer.address + place.start, place.end - place.start);
        }
        Ok(Some(Self { work, _banks: buffer }))
    }
}
