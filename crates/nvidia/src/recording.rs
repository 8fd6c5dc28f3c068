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
use crate::work::{Demand, Work};

const BANK_ALIGN: usize = 128;

pub struct Recording {
    pub described: Vec<Work<'static>>,
    /// The same, for a replay whose launches need parameters of its own: see [`crate::journal`].
    pub plain: Vec<Work<'static>>,
    pub demand: Demand,
    _banks: Buffer,
}

impl Recording {
    /// `None` if there are no ops, or the host has a part in them.
    pub fn new(session: &Arc<Session>, ops: &[Op]) -> Result<Option<Self>> {
        if ops.is_empty() || ops.iter().any(|op| matches!(op, Op::Copy(op) if op.involves_host())) {
            return Ok(None);
        }
        let (mut plain, mut banks, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for op in ops {
            let start = banks.len() as u64;
            plain.push(match session.work(op)? {
                Work::Launch(launch) => {
                    append_bank(&launch.describe().1, launch.parameters(), &mut banks);
                    banks.resize(banks.len().next_multiple_of(BANK_ALIGN), 0);
                    Work::Launch(launch.to_owned())
                }
                Work::Copy(op) => Work::Copy(op),
                Work::Fill(op) => Work::Fill(op),
                _ => return Ok(None),
            });
            places.push(start..banks.len() as u64);
        }
        let buffer = session.memory.allocate(banks.len(), Placement::Device)?;
        session.upload(&banks, &buffer)?;
        let described = plain.iter().zip(places).map(|(work, place)| match work {
            Work::Launch(launch) => {
                let mut qmd = launch.describe().0;
                qmd.set_bank(0, buffer.address + place.start, place.end - place.start);
                Work::Described(launch.program.clone(), Box::new(qmd))
            }
            other => other.clone(),
        });
        Ok(Some(Self {
            described: described.collect(),
            demand: Demand::of(&plain),
            plain,
            _banks: buffer,
        }))
    }
}
