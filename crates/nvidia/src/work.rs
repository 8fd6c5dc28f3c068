//! What the GPU can do alone, and how an op becomes that.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use ferrule_hw::copy::Transfer;
use ferrule_hw::qmd::Qmd;
use ferrule_runtime::device::{CopyOp, FillOp, Op};
use ferrule_runtime::{Result, bail};

use crate::channel::Channel;
use crate::copies::byte_count;
use crate::kernel::{Kernel, Program};
use crate::launch::{Launch, PIECE_NANOSECONDS};
use crate::recording::Recording;
use crate::session::Session;
use crate::unforked::Unforked;

/// Up to this size a copy is quicker done than handed to a thread, and if its host memory is pinned
/// it stays on the compute channel.
const SMALL_COPY_BYTES: usize = 128 << 10;

/// A write up to this size travels inside the command, and so needs no thread.
pub const INLINE_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub enum Work<'a> {
    Launch(Launch<'a>),
    /// A launch whose parameters are in video memory already.
    Described(Arc<Program>, Box<Qmd>),
    Copy(CopyOp),
    /// A small copy from host memory that is read at once.
    Inline(CopyOp),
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

    /// Whether a thread must give it to the GPU bit by bit.
    pub fn needs_pacing(&self) -> bool {
        self.nanoseconds > PIECE_NANOSECONDS || self.has_large_grid || (self.polls && self.copies)
    }
}

/// The work with each replay as its single launches and copies.
pub fn unrolled<'a, 'b>(all: &'b [Work<'a>]) -> impl Iterator<Item = &'b Work<'a>> {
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
                has_large_grid: launch.has_too_many_bits(),
            },
            Self::Replay(recording) => recording.demand,
            Self::Described(..) => unreachable!("only a recording holds these"),
            Self::Copy(CopyOp { extent, .. })
            | Self::Inline(CopyOp { extent, .. })
            | Self::Fill(FillOp { extent, .. }) => {
                // An engine moves more than 16 bytes a nanosecond. Only a fall-back for a kernel is long.
                let nanoseconds = (byte_count(*extent) as u64 / 16).min(PIECE_NANOSECONDS / 2);
                Demand { nanoseconds, copies: true, ..Demand::default() }
            }
        }
    }

    /// `is_alone` is as for [`Channel::launch`].
    pub fn encode(&self, session: &Session, channel: &mut Channel, is_alone: bool) -> Result<()> {
        match self {
            Self::Launch(launch) => {
                channel.prepare_for(session, launch.program.epoch)?;
                let (qmd, prologue) = launch.describe();
                channel.launch(qmd, &prologue, launch.parameters(), is_alone);
                Ok(())
            }
            Self::Described(program, qmd) => {
                channel.prepare_for(session, program.epoch)?;
                channel.launch_described(qmd, is_alone);
                Ok(())
            }
            Self::Copy(op) => channel.copy(session, *op, Transfer::NonPipelined),
            Self::Inline(op) => channel.copy_inline(session, *op),
            Self::Fill(op) => channel.fill(session, op),
            Self::Replay(recording) => recording
                .described
                .iter()
                .try_for_each(|work| work.encode(session, channel, is_alone)),
        }
    }
}

pub fn is_small(op: &CopyOp) -> bool {
    byte_count(op.extent) <= SMALL_COPY_BYTES
}

impl Session {
    /// Whether a thread must perform the op, after all before it is complete.
    pub fn needs_host(&self, op: &Op) -> bool {
        matches!(op, Op::Copy(op) if self.copy_work(op).is_none())
    }

    fn copy_work(&self, op: &CopyOp) -> Option<Work<'static>> {
        if op.involves_host() && !(is_small(op) && self.reaches(op.to, op.extent)) {
            return None;
        }
        if self.reaches(op.from, op.extent) {
            return Some(Work::Copy(*op));
        }
        // Only host threads write unpinned memory, and all that come before are done.
        let fits = byte_count(op.extent) <= INLINE_BYTES && op.extent[2] == 1;
        fits.then_some(Work::Inline(*op))
    }

    pub fn work<'a>(self: &Arc<Self>, op: &'a Op) -> Result<Work<'a>> {
        Ok(match op {
            Op::Launch(launch) => {
                let kernel = (&*launch.kernel as &dyn Any).downcast_ref::<Unforked<Kernel>>();
                let program = kernel.expect("the kernel is this device's").program(launch)?;
                Work::Launch(Launch::new(program, launch.groups, Cow::Borrowed(&launch.block)))
            }
            Op::Replay(recording) => {
                let recording = recording.downcast_ref::<Unforked<Recording>>();
                Work::Replay(recording.expect("the recording is this device's"))
            }
            Op::Fill(op) => self.fill_by_kernel(op).unwrap_or_else(|| Work::Fill(op.clone())),
            Op::Copy(op) if !op.involves_host() => {
                self.copy_by_kernel(op).unwrap_or(Work::Copy(*op))
            }
            Op::Copy(op) if let Some(work) = self.copy_work(op) => work,
            _ => bail!(CL_INVALID_OPERATION, "the GPU cannot run this command"),
        })
    }
}
