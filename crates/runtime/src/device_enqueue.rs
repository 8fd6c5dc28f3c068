//! Device-side enqueue, for a device whose kernels can call the host.
//!
//! A launch and all that it enqueues, to any depth, are a *family*. The device runs each launch of it as a
//! [`Caller`], and gives its kernels the functions of [`imports`]. No child starts before its parent has
//! ended, and the application's command is complete when the whole family is.

mod child;
mod events;
pub mod imports;
pub mod queues;

use std::cell::Cell;
use std::sync::Arc;

use self::events::{Events, Id};
use crate::context::Member;
use crate::device::{Launch, LaunchBlock};
use crate::kernel::Kernel;
use crate::platform::LogicalDevice;
use crate::program::LoadedKernel;
use crate::sync::Mutex;
use crate::{Result, ensure};

/// What a launch's kernel may enqueue.
pub struct Blocks {
    /// By their indices among the program's kernels.
    kernels: Vec<Option<Arc<LoadedKernel>>>,
    device: Arc<LogicalDevice>,
    /// 0 if there is none.
    default_queue: u64,
}

impl Blocks {
    pub(crate) fn new(kernel: &Kernel, member: &Member) -> Result<Arc<Self>> {
        let default_queue = member.default_queue().map_or(0, |queue| queue.number());
        Ok(Arc::new(Self {
            kernels: kernel.blocks(member)?,
            device: member.device.clone(),
            default_queue,
        }))
    }

    fn kernel(&self, index: u32) -> Option<&LoadedKernel> {
        self.kernels.get(index as usize)?.as_deref()
    }
}

struct Family {
    blocks: Arc<Blocks>,
    /// [`Launch::narrow`] of the first launch, whose memory the others reach.
    narrow: bool,
    events: Mutex<Events>,
    kept: Mutex<Vec<LaunchBlock>>,
}

/// One launch of a family.
#[derive(Clone)]
pub struct Caller {
    family: Arc<Family>,
    command: Id,
}

thread_local! {
    static CALLER: Cell<*const Caller> = const { Cell::new(std::ptr::null()) };
}

impl Caller {
    /// Starts a family, if the application's launch needs one.
    #[inline]
    pub fn first(launch: &Launch) -> Option<Self> {
        let (blocks, narrow) = (launch.blocks.clone()?, launch.narrow);
        let family =
            Family { blocks, narrow, events: Mutex::new(Events::new()), kept: Mutex::default() };
        Some(Self { family: Arc::new(family), command: Events::FIRST })
    }

    /// Answers the calls that this launch's kernel makes on this thread, within `run`.
    pub fn during<R>(&self, run: impl FnOnce() -> R) -> R {
        let outer = CALLER.replace(self);
        let result = run();
        CALLER.set(outer);
        result
    }

    fn with_current<R>(action: impl FnOnce(&Self) -> R) -> Option<R> {
        // SAFETY: the pointer is set only while `during` borrows the caller.
        unsafe { CALLER.get().as_ref() }.map(action)
    }

    /// Takes a copy of its launch block that the thread's current kernel has run with. A block that has
    /// captured an image points into it.
    pub fn keep(block: LaunchBlock) {
        Self::with_current(|caller| {
            if caller.command == Events::FIRST {
                caller.family.kept.lock().push(block);
            }
        });
    }

    /// Has `run` run each later launch of the family to its end. The first has ended, and its block lives.
    pub fn run_descendants(&self, run: impl Fn(&Launch, Self) -> Result<()>) -> Result<()> {
        let now = || self.family.blocks.device.now().unwrap_or(0);
        let events = || self.family.events.lock();
        events().end(self.command, 0, now());
        while let Some((command, child)) = { events().next_ready() } {
            let (caller, started) = (Self { family: self.family.clone(), command }, now());
            child.pieces.iter().try_for_each(|piece| run(piece, caller.clone()))?;
            events().end(command, started, now());
        }
        let status = events().status(self.command);
        ensure!(
            status.is_some(),
            CL_OUT_OF_RESOURCES,
            "a kernel enqueued work that waits for a user event which is never set"
        );
        ensure!(
            status == Some(0),
            CL_OUT_OF_RESOURCES,
            "work that a kernel enqueued was terminated"
        );
        Ok(())
    }
}
