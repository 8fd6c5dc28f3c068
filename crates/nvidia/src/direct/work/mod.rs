//! What the GPU can do alone, and how a channel encodes it.

pub mod launch;
pub mod program;

use std::sync::Arc;

use ferrule_hw::copy::Transfer;
use ferrule_hw::qmd::Qmd;
use ferrule_runtime::Result;
use ferrule_runtime::device::{CopyOp, Extent, FillOp, Placement};

use self::launch::{Launch, PIECE_NANOSECONDS};
use self::program::Program;
use crate::common::pieces::byte_count;
use crate::direct::channel::copies::{self, InlineCopy};
use crate::direct::channel::{Channel, append_bank};
use crate::direct::memory::Buffer;
use crate::direct::transfer::Transfers;

const BANK_ALIGN: usize = 128;

#[derive(Clone)]
pub enum Work<'a> {
    Launch(Launch<'a>),
    /// A launch whose parameters are in video memory already.
    Described(Arc<Program>, Box<Qmd>),
    Copy(CopyOp),
    Inline(InlineCopy),
    Fill(FillOp),
    Replay(&'a Recording),
}

/// What some work asks of the GPU, all together.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// The local memory that one thread needs.
    pub stack_bytes: u32,
    /// An upper estimate of the time.
    pub nanoseconds: u64,
    pub launches: usize,
    /// Whether a launch may stop before it is complete.
    pub polls: bool,
    /// Whether a copy engine has a part, which unlike a launch cannot be made to do nothing.
    pub copies: bool,
    /// Whether a launch must run in pieces, whatever its time.
    has_large_grid: bool,
}

impl Demand {
    #[inline]
    pub fn of(all: &[Work<'_>]) -> Self {
        all.iter().map(Work::demand).fold(Self::default(), |a, b| Self {
            stack_bytes: a.stack_bytes.max(b.stack_bytes),
            nanoseconds: a.nanoseconds.saturating_add(b.nanoseconds),
            launches: a.launches + b.launches,
            polls: a.polls || b.polls,
            copies: a.copies || b.copies,
            has_large_grid: a.has_large_grid || b.has_large_grid,
        })
    }

    fn of_copy_engine(extent: Extent) -> Self {
        // An engine moves more than 16 bytes a nanosecond. A long copy gets here only if the kernels
        // that move memory could not be built.
        let nanoseconds = (byte_count(extent) as u64 / 16).min(PIECE_NANOSECONDS / 2);
        Self { nanoseconds, copies: true, ..Self::default() }
    }

    /// Whether a thread must give it to the GPU piece by piece.
    pub fn needs_pacing(&self) -> bool {
        self.nanoseconds > PIECE_NANOSECONDS || self.has_large_grid || (self.polls && self.copies)
    }
}

/// The work with each replay as its single launches and copies.
pub fn flatten<'a, 'b>(all: &'b [Work<'a>]) -> impl Iterator<Item = &'b Work<'a>> {
    all.iter().flat_map(|work| match work {
        Work::Replay(recording) => &recording.plain[..],
        work => std::slice::from_ref(work),
    })
}

impl Work<'_> {
    #[inline]
    fn demand(&self) -> Demand {
        match self {
            Self::Launch(launch) => Demand {
                stack_bytes: launch.stack_bytes(),
                nanoseconds: launch.nanoseconds(),
                launches: 1,
                polls: launch.polls(),
                copies: false,
                has_large_grid: launch.has_too_many_blocks(),
            },
            Self::Replay(recording) => recording.demand,
            Self::Described(..) => unreachable!("only a recording holds these"),
            Self::Copy(CopyOp { extent, .. }) | Self::Fill(FillOp { extent, .. }) => {
                Demand::of_copy_engine(*extent)
            }
            Self::Inline(copy) => Demand::of_copy_engine(copy.extent()),
        }
    }

    /// `is_alone` is as for [`Channel::launch`].
    pub fn encode(&self, channel: &mut Channel, is_alone: bool) -> Result<()> {
        match self {
            Self::Launch(launch) => {
                channel.prepare_for(launch.program.epoch)?;
                let (qmd, prologue) = launch.describe();
                channel.launch(qmd, &prologue, launch.parameters(), is_alone);
                Ok(())
            }
            Self::Described(program, qmd) => {
                channel.prepare_for(program.epoch)?;
                channel.launch_described(qmd, is_alone);
                Ok(())
            }
            Self::Copy(op) => copies::copy(channel, *op, Transfer::NonPipelined),
            Self::Inline(op) => copies::copy_inline(channel, *op),
            Self::Fill(op) => copies::fill(channel, op),
            Self::Replay(recording) => {
                recording.described.iter().try_for_each(|work| work.encode(channel, is_alone))
            }
        }
    }
}

/// A command buffer, whose launches are described once.
///
/// Their parameters stay in video memory. A replay writes only the descriptors, as one chain: the GPU
/// may change a descriptor that it runs, and replays may overlap, so each needs its own.
pub struct Recording {
    described: Vec<Work<'static>>,
    /// The same work, for a replay whose launches may be suspended and so need parameters of their own.
    plain: Vec<Work<'static>>,
    demand: Demand,
    _banks: Buffer,
}

impl Recording {
    pub fn new(transfers: &Arc<Transfers>, plain: Vec<Work<'static>>) -> Result<Self> {
        let (mut banks, mut ranges) = (Vec::new(), Vec::new());
        for work in &plain {
            let start = banks.len() as u64;
            if let Work::Launch(launch) = work {
                let generation = launch.program.generation;
                append_bank(generation, &launch.describe().1, launch.parameters(), &mut banks);
                banks.resize(banks.len().next_multiple_of(BANK_ALIGN), 0);
            }
            ranges.push(start..banks.len() as u64);
        }
        let buffer = transfers.connection.memory.allocate(banks.len(), Placement::Device)?;
        transfers.upload(&banks, &buffer)?;
        let described = plain.iter().zip(ranges).map(|(work, range)| match work {
            Work::Launch(launch) => {
                let mut qmd = launch.describe().0;
                qmd.set_bank(0, buffer.address() + range.start, range.end - range.start);
                Work::Described(launch.program.clone(), Box::new(qmd))
            }
            other => other.clone(),
        });
        Ok(Self {
            described: described.collect(),
            demand: Demand::of(&plain),
            plain,
            _banks: buffer,
        })
    }
}
