//! All that the contexts of one process share on a GPU, from the first use until a fault.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ferrule_runtime::device::{CopyOp, Extent, Op};
use ferrule_runtime::{Result, bail};

use super::channel::copies::InlineCopy;
use super::connection::Connection;
use super::connection::health::MAX_CHANNELS;
use super::scheduler::{self, Scheduler};
use super::transfer::{self, Transfers};
use super::watcher::Watcher;
use super::work::launch::Launch;
use super::work::program::Program;
use super::work::{Recording, Work};
use crate::common::kernel::Kernel;
use crate::common::movers::{Mover, Movers};
use crate::common::pieces::{byte_count, is_small};
use crate::common::unforked::Unforked;

const _: () = assert!(scheduler::CHANNELS + transfer::CHANNELS <= MAX_CHANNELS);

/// Below this a copy engine is as quick as a kernel, and needs no compiler.
const LEAST_MOVED_BYTES: usize = 512 << 10;

pub struct Session {
    pub scheduler: Arc<Scheduler>,
    pub transfers: Arc<Transfers>,
    pub watcher: Arc<Watcher>,
    movers: Movers<Transfers>,
    have_movers_failed: AtomicBool,
    pub connection: Arc<Connection>,
}

/// How a channel can perform a copy.
enum Route {
    /// The GPU reaches both sides.
    Direct,
    /// The source travels inside the command.
    Inline,
}

impl Session {
    pub fn new(connection: Arc<Connection>) -> Result<Self> {
        let transfers = Arc::new(Transfers::new(&connection));
        Ok(Self {
            scheduler: Arc::new(Scheduler::new(&connection)?),
            movers: Movers::new(&transfers),
            have_movers_failed: false.into(),
            watcher: Arc::default(),
            transfers,
            connection,
        })
    }

    /// Whether a thread must perform the op, after all before it is complete.
    pub fn needs_host(&self, op: &Op) -> bool {
        matches!(op, Op::Copy(op) if self.route(op).is_none())
    }

    fn route(&self, op: &CopyOp) -> Option<Route> {
        let reaches = |rows| self.connection.memory.reaches(rows, op.extent);
        // A large one would hold up the compute channel.
        if op.involves_host() && !(is_small(op) && reaches(op.to)) {
            return None;
        }
        if reaches(op.from) {
            return Some(Route::Direct);
        }
        // Only host threads write unpinned memory, and all that come before are done.
        InlineCopy::suits(op).then_some(Route::Inline)
    }

    /// `None` leaves a copy or a fill to a copy engine.
    fn by_kernel(
        &self,
        is_wanted: bool,
        plan: impl FnOnce() -> Result<Option<Mover<Program>>>,
    ) -> Option<Work<'static>> {
        if !is_wanted || self.have_movers_failed.load(Ordering::Relaxed) {
            return None;
        }
        let Mover { program, groups, block } = plan().unwrap_or_else(|error| {
            tracing::warn!("copies are slow: {error}");
            self.have_movers_failed.store(true, Ordering::Relaxed);
            None
        })?;
        Some(Work::Launch(Launch::new(program, groups, Cow::Owned(block))))
    }

    /// With `may_halt`, an earlier launch may yet be suspended. A kernel can follow that, and a copy engine cannot.
    ///
    /// # Safety
    /// The host memory that the op names stays valid for as long as the result.
    pub unsafe fn work<'a>(&self, op: &'a Op, may_halt: bool) -> Result<Work<'a>> {
        let suits_kernel = |extent: Extent| may_halt || byte_count(extent) >= LEAST_MOVED_BYTES;
        Ok(match op {
            Op::Launch(launch) => {
                let program = Kernel::<Transfers>::program(launch)?;
                Work::Launch(Launch::new(program, launch.groups, Cow::Borrowed(&launch.block)))
            }
            Op::Replay(recording) => {
                let recording = recording.downcast_ref::<Unforked<Recording>>();
                Work::Replay(recording.expect("the recording is this device's"))
            }
            Op::Fill(op) => self
                .by_kernel(suits_kernel(op.extent), || self.movers.fill(op))
                .unwrap_or_else(|| Work::Fill(op.clone())),
            Op::Copy(op) => match self.route(op) {
                Some(Route::Direct) => self
                    .by_kernel(suits_kernel(op.extent), || self.movers.copy(op))
                    .unwrap_or(Work::Copy(*op)),
                // SAFETY: the caller keeps the source valid.
                Some(Route::Inline) => Work::Inline(unsafe { InlineCopy::new(*op) }),
                None => bail!(CL_INVALID_OPERATION, "the GPU cannot reach the copy's host memory"),
            },
            _ => bail!(CL_INVALID_OPERATION, "the GPU cannot run this command"),
        })
    }
}
