//! Gives a stream's points to its timeline, or performs them on the calling thread.

use std::sync::Arc;

use ferrule_runtime::device::{CopyOp, Op, Placement, Rows, Space};
use ferrule_runtime::{Error, Result};

use super::memory::is_pinned;
use super::session::needs_host;
use super::timeline::{Point, Timeline};
use crate::common::encoder::{Encoder, Urgency};
use crate::common::pieces::is_small;
use crate::common::staging::copy_rows;

// SAFETY: a point is reached once an event or a write behind it is, or its queue is idle. A queue is idle after it
// has refused some work, and libcuda ends all of a context's work before it reports a fault.
unsafe impl Encoder for Arc<Timeline> {
    #[inline]
    fn encoded(&self) -> u64 {
        Timeline::encoded(self)
    }

    fn reached(&self) -> u64 {
        Timeline::reached(self)
    }

    fn is_quick_on_host(&self, op: &Op) -> bool {
        matches!(op, Op::Copy(copy) if is_small(copy) && needs_host(op))
    }

    unsafe fn encode(&self, point: &Point, urgency: Urgency) -> Result<bool> {
        // The copy can follow the earlier points in the queue, so one wait serves for all.
        if let &[Op::Copy(op)] = point.ops
            && urgency == Urgency::Blocking
            && point.waits.is_empty()
            && !point.timed
            && is_short_download(&op)
            && needs_host(&point.ops[0])
        {
            Timeline::flush(self, point.number - 1)?;
            // SAFETY: the caller vouches for the op's memory.
            unsafe { download(self, op) }?;
            self.reach(point.number, None);
            return Ok(true);
        }
        if point.ops.iter().any(needs_host) {
            return Ok(false);
        }
        // SAFETY: the caller keeps the ops' memory valid. Only threads write unpinned memory, and those of
        // all earlier points are done.
        unsafe { self.add(point, self.session.work(point.ops)?, urgency) }.map(|()| true)
    }

    unsafe fn run_on_host(&self, point: &Point) -> Result<()> {
        let session = &self.session;
        let start = point.timed.then(|| session.clocks.now());
        for op in point.ops {
            // SAFETY: the caller vouches for the op's memory, and it is complete before the next.
            unsafe {
                match *op {
                    Op::Copy(op) if is_short_download(&op) => download(self, op)?,
                    Op::Copy(op) if op.involves_host() => session.transfers.copy(op)?,
                    _ => self.run_now(op)?,
                }
            }
        }
        self.reach(point.number, start.map(|start| [start, session.clocks.now()]));
        Ok(())
    }

    fn flush(&self) {
        self.start_all();
    }

    fn wait(&self, point: u64) -> Result<()> {
        Timeline::wait(self, point)
    }

    #[inline]
    fn check(&self) -> Result<()> {
        Timeline::check(self)
    }

    fn fail(&self, failure: Error) {
        self.failure.get_or_init(|| failure);
    }

    #[inline]
    fn check_gpu(&self) -> Result<()> {
        self.session.context.check()
    }

    /// Each question about an event tells of a fault already.
    fn probe(&self) {}

    fn take_times(&self, point: u64) -> [u64; 2] {
        Timeline::take_times(self, point)
    }
}

fn is_short_download(op: &CopyOp) -> bool {
    let is_from_video = op.from.space == Space::Device && !is_pinned(op.from, op.extent);
    is_small(op) && op.extent[1..] == [1, 1] && op.to.space == Space::Host && is_from_video
}

/// The stream's own queue needs no event, unlike those that all transfers share.
///
/// # Safety
/// As for [`Timeline::run_now`], but the op is one row from video memory to any of the host's.
unsafe fn download(timeline: &Timeline, op: CopyOp) -> Result<()> {
    let stage = timeline.session.transfers.memory.allocate(op.extent[0], Placement::Shared)?;
    let staged = Rows::linear(Space::Device, stage.address());
    // SAFETY: the caller vouches for both sides, and the stage is new.
    unsafe {
        timeline.run_now(&Op::Copy(CopyOp { to: staged, ..op }))?;
        copy_rows(CopyOp { from: staged, ..op }, std::ptr::copy_nonoverlapping);
    }
    Ok(())
}
