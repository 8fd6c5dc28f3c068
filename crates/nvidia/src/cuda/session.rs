//! All that the contexts of one process share on a GPU, from the first use until a fault.

use std::sync::Arc;

use ferrule_kmd::Clock;
use ferrule_runtime::device::{CopyOp, FillOp, Op, Placement, Space};
use ferrule_runtime::{Result, bail, error};
use smallvec::SmallVec;

use super::call::Status;
use super::clock::Clocks;
use super::context::{Card, Context, Current};
use super::graph::Graph;
use super::memory::{Buffer, is_pinned, is_within_reach};
use super::program::{Launch, Program};
use super::queue::Queue;
use super::transfer::Transfers;
use crate::common::kernel::Kernel;
use crate::common::movers::{Mover, Movers};
use crate::common::pieces::{byte_count, is_small, packed, pieces};
use crate::common::staging::copy_rows;
use crate::common::unforked::Unforked;

pub struct Session {
    pub transfers: Arc<Transfers>,
    pub clocks: Clocks,
    movers: Movers<Context>,
    pub context: Arc<Context>,
}

#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
enum Step<'a> {
    Launch(Launch),
    /// Of one row.
    Copy(CopyOp),
    Replay(&'a Graph),
}

/// Ops in a form that a queue takes without waiting for the GPU.
#[derive(Default)]
pub struct Work<'a> {
    steps: SmallVec<[Step<'a>; 1]>,
    /// Copies of the sources of small uploads, which must outlive the work.
    pub sources: Vec<Buffer>,
}

impl Work<'_> {
    pub fn ends_with_copy(&self) -> bool {
        matches!(self.steps.last(), Some(Step::Copy(_)))
    }

    /// The launch, if that is all there is.
    pub fn only_launch(&self) -> Option<&Launch> {
        match &self.steps[..] {
            [Step::Launch(launch)] if self.sources.is_empty() => Some(launch),
            _ => None,
        }
    }

    /// # Safety
    /// The memory that the ops name stays valid until the work has ended.
    pub unsafe fn start(&self, current: &Current, queue: &Queue) -> Status {
        // SAFETY: the caller vouches for the memory.
        self.steps.iter().try_for_each(|step| unsafe {
            match step {
                Step::Launch(launch) => launch.start(current, queue),
                Step::Copy(op) => queue.copy(current, *op),
                Step::Replay(graph) => graph.start(current, queue),
            }
        })
    }
}

/// Whether a thread must perform the op, after all before it is complete.
pub fn needs_host(op: &Op) -> bool {
    let Op::Copy(op) = op else { return false };
    !(is_within_reach(op.to, op.extent) && (is_small(op) || is_within_reach(op.from, op.extent)))
}

/// The launches that move `whole`, in pieces if one grid cannot hold it.
fn launches(
    whole: CopyOp,
    plan: impl Fn(CopyOp) -> Result<Option<Mover<Program>>>,
) -> Result<Vec<Launch>> {
    let launch = |mover: Mover<Program>| Launch::new(mover.program, mover.groups, &mover.block);
    if let Some(mover) = plan(whole)? {
        return Ok(vec![launch(mover)]);
    }
    let refusal = || error!(CL_INVALID_VALUE, "the memory is not aligned to the pattern's size");
    pieces(whole, usize::MAX)
        .iter()
        .map(|piece| plan(piece)?.map(launch).ok_or_else(refusal))
        .collect()
}

impl Session {
    pub fn open(card: &Card, clock: &Arc<dyn Clock>) -> Result<Self> {
        let context = Context::open(card)?;
        Ok(Self {
            transfers: Arc::new(Transfers::new(&context)?),
            clocks: Clocks::new(clock.clone(), &context)?,
            movers: Movers::new(&context),
            context,
        })
    }

    /// # Safety
    /// No op [needs the host](needs_host). Their host memory is valid, and no thread will write it.
    pub unsafe fn work<'a>(&self, ops: &'a [Op]) -> Result<Work<'a>> {
        let mut work = Work::default();
        for op in ops {
            match op {
                Op::Replay(graph) => {
                    let graph = graph.downcast_ref::<Unforked<Graph>>();
                    work.steps.push(Step::Replay(graph.expect("the recording is this device's")));
                }
                &Op::Copy(mut op) => {
                    if !is_within_reach(op.from, op.extent) {
                        let source = self
                            .transfers
                            .memory
                            .allocate(byte_count(op.extent), Placement::Shared)?;
                        let pinned = packed(Space::Device, source.address(), op.extent);
                        // SAFETY: the caller vouches for the source, and the buffer is new.
                        unsafe {
                            copy_rows(CopyOp { to: pinned, ..op }, std::ptr::copy_nonoverlapping)
                        };
                        op.from = pinned;
                        work.sources.push(source);
                    }
                    // libcuda would copy between two pinned buffers before it returns, and it
                    // promises to copy rows within a GPU only at pitches that it has chosen.
                    let is_within_host =
                        is_pinned(op.from, op.extent) && is_pinned(op.to, op.extent);
                    if op.extent[1..] == [1, 1] && !is_within_host {
                        work.steps.push(Step::Copy(op));
                    } else {
                        self.as_launches(&Op::Copy(op), |it| work.steps.push(Step::Launch(it)))?;
                    }
                }
                op => self.as_launches(op, |it| work.steps.push(Step::Launch(it)))?,
            }
        }
        Ok(work)
    }

    /// The GPU reaches all the memory that the op names.
    pub fn as_launches(&self, op: &Op, mut take: impl FnMut(Launch)) -> Result<()> {
        let movers = match op {
            Op::Launch(launch) => {
                take(Launch::new(
                    Kernel::<Context>::program(launch)?,
                    launch.groups,
                    &launch.block,
                ));
                return Ok(());
            }
            Op::Copy(op) => launches(*op, |piece| self.movers.copy(&piece))?,
            Op::Fill(op) => {
                launches(CopyOp { from: op.to, to: op.to, extent: op.extent }, |piece| {
                    self.movers.fill(&FillOp { to: piece.to, extent: piece.extent, ..op.clone() })
                })?
            }
            _ => bail!(CL_INVALID_OPERATION, "the GPU cannot run this command"),
        };
        movers.into_iter().for_each(take);
        Ok(())
    }
}
