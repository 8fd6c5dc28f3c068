//! All that the contexts of one process share on a GPU, from the first use until a fault.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use ferrule_runtime::device::{CopyOp, Op};
use ferrule_runtime::{Result, bail};

use crate::channel::copies::{InlineCopy, byte_count};
use crate::connection::Connection;
use crate::connection::health::MAX_CHANNELS;
use crate::scheduler::{self, Scheduler};
use crate::transfer::{self, Transfers};
use crate::unforked::Unforked;
use crate::watcher::Watcher;
use crate::work::kernel::Kernel;
use crate::work::launch::Launch;
use crate::work::movers::Movers;
use crate::work::{Recording, Work};

const _: () = assert!(scheduler::CHANNELS + transfer::CHANNELS <= MAX_CHANNELS);

/// Up to this size a copy is quicker done than handed to a thread, and if its host memory is pinned
/// it stays on the compute channel.
const SMALL_COPY_BYTES: usize = 128 << 10;

pub struct Session {
    pub scheduler: Arc<Scheduler>,
    pub transfers: Arc<Transfers>,
    pub watcher: Arc<Watcher>,
    movers: Movers,
    pub connection: Arc<Connection>,
}

/// How a channel can perform a copy.
enum Route {
    /// The GPU reaches both sides.
    Direct,
    /// The source travels inside the command.
    Inline,
}

pub fn is_small(op: &CopyOp) -> bool {
    byte_count(op.extent) <= SMALL_COPY_BYTES
}

impl Session {
    pub fn new(connection: Arc<Connection>) -> Result<Self> {
        let transfers = Arc::new(Transfers::new(&connection));
        Ok(Self {
            scheduler: Arc::new(Scheduler::new(&connection)?),
            movers: Movers::new(&transfers),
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
        if op.involves_host() && !(is_small(op) && reaches(op.to)) {
            return None;
        }
        if reaches(op.from) {
            return Some(Route::Direct);
        }
        // Only host threads write unpinned memory, and all that come before are done.
        InlineCopy::suits(op).then_some(Route::Inline)
    }

    /// # Safety
    /// The host memory that the op names stays valid for as long as the result.
    pub unsafe fn work<'a>(&self, op: &'a Op) -> Result<Work<'a>> {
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
            Op::Fill(op) => {
                self.movers.fill(op).map_or_else(|| Work::Fill(op.clone()), Work::Launch)
            }
            Op::Copy(op) if !op.involves_host() => {
                self.movers.copy(op).map_or(Work::Copy(*op), Work::Launch)
            }
            Op::Copy(op) => match self.route(op) {
                Some(Route::Direct) => Work::Copy(*op),
                // SAFETY: the caller keeps the source valid.
                Some(Route::Inline) => Work::Inline(unsafe { InlineCopy::new(*op) }),
                None => bail!(CL_INVALID_OPERATION, "the GPU cannot reach the copy's host memory"),
            },
            _ => bail!(CL_INVALID_OPERATION, "the GPU cannot run this command"),
        })
    }

    /// `None` if there are no ops, or the host has a part in them.
    pub fn record(&self, ops: &[Op]) -> Result<Option<Recording>> {
        if ops.is_empty() || ops.iter().any(|op| matches!(op, Op::Copy(op) if op.involves_host())) {
            return Ok(None);
        }
        let mut plain = Vec::new();
        for op in ops {
            // SAFETY: no op names host memory.
            plain.push(match unsafe { self.work(op) }? {
                Work::Launch(launch) => Work::Launch(launch.to_owned()),
                Work::Copy(op) => Work::Copy(op),
                Work::Fill(op) => Work::Fill(op),
                _ => return Ok(None),
            });
        }
        Recording::new(&self.transfers, plain).map(Some)
    }
}
