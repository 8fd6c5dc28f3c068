//! What the GPU can do alone, and how an op becomes that.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use ferrule_hw::copy::Transfer;
use ferrule_hw::qmd::Qmd;
use ferrule_runtime::device::{CopyOp, FillOp, LaunchBlock, Op};
use ferrule_runtime::{Result, bail};

use crate::channel::Channel;
use crate::copies::byte_count;
use crate::kernel::{Kernel, Program};
use crate::recording::Recording;
use crate::session::Session;
use crate::unforked::Unforked;

/// Up to this size a copy is quicker done than handed to a thread, and if its host memory is pinned
/// it stays on the compute channel.
const SMALL_COPY_BYTES: usize = 128 << 10;

/// A write up to this size travels inside the command, and so needs no thread.
pub const INLINE_BYTES: usize = 32 << 10;

pub enum Work<'a> {
    /// With the number of groups.
    Launch(Arc<Program>, [u32; 3], Cow<'a, LaunchBlock>),
    /// A launch whose parameters are in video memory already.
    Described(Arc<Program>, Box<Qmd>),
    Copy(CopyOp),
    /// A small copy from host memory that is read at once.
    Inline(CopyOp),
    Fill(FillOp),
    Replay(&'a Recording),
}

impl Work<'_> {
    /// The local memory that one thread needs.
    pub fn stack_bytes(&self) -> u32 {
        match self {
            Self::Launch(program, ..) | Self::Described(program, _) => program.stack_bytes,
            Self::Replay(recording) => {
                recording.work.iter().map(Work::stack_bytes).max().unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// `is_alone` is as for [`Channel::launch`].
    pub fn encode(&self, session: &Session, channel: &mut Channel, is_alone: bool) -> Result<()> {
        match self {
            Self::Launch(program, groups, block) => {
                channel.prepare_for(session, program.epoch)?;
                let shape = program.shape(*groups, block);
                channel.launch(shape.qmd, &shape.prologue, shape.parameters(block), is_alone);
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
            Self::Replay(recording) => {
                recording.work.iter().try_for_each(|work| work.encode(session, channel, is_alone))
            }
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
                Work::Launch(program, launch.groups, Cow::Borrowed(&launch.block))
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
