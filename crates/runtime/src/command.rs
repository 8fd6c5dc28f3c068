//! Commands: checked requests, turned into a device's ops and the objects that those need.

mod buffer;
mod map;
mod range;
mod shared;
mod transfer;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

pub use self::buffer::{CommandBuffer, Dispatch, Setup, UPDATABLE_FIELDS};
pub use self::map::Mapped;
pub use self::range::NdRange;
pub use self::transfer::Window;
use crate::cl::*;
use crate::context::{Context, Member};
use crate::device::Op;
use crate::memory::{Access, Memory};
use crate::program::Loaded;
use crate::queue::Placing;
use crate::{Result, printf};

pub struct Command {
    /// A `cl_command_type`.
    pub kind: u32,
    pub(crate) placing: Placing,
    pub(crate) ops: Ops,
    pub(crate) resources: Resources,
}

pub(crate) enum Ops {
    Own(SmallVec<[Op; 1]>),
    /// A command buffer's.
    Shared(Arc<[Op]>),
}

impl Ops {
    pub fn as_slice(&self) -> &[Op] {
        match self {
            Self::Own(ops) => ops,
            Self::Shared(ops) => ops,
        }
    }

    fn push(&mut self, op: Op) {
        match self {
            Self::Own(ops) => ops.push(op),
            Self::Shared(_) => unreachable!("a replay is complete"),
        }
    }
}

/// What a command keeps alive until it is complete.
#[derive(Clone, Default)]
pub(crate) struct Resources {
    uses: SmallVec<[Use; 3]>,
    others: SmallVec<[Arc<dyn Any + Send + Sync>; 1]>,
    printed: Vec<Arc<printf::Output>>,
}

#[derive(Clone)]
struct Use {
    memory: Arc<Memory>,
    bytes: Range<usize>,
    access: Access,
}

impl Resources {
    /// Moves the data that the command needs to its device. All that it waits for on other devices
    /// is complete by now.
    pub fn bring_to(&self, context: &Context, member: &Member) -> Result<()> {
        if context.has_separate_memories() {
            for Use { memory, bytes, access } in &self.uses {
                memory.bring_to(member, bytes.clone(), *access)?;
            }
        }
        Ok(())
    }

    /// Whether [`Self::bring_to`] would take much longer than handing it to another thread.
    #[inline]
    pub fn are_far_from(&self, context: &Context, member: &Member) -> bool {
        const WORTH_A_THREAD: usize = 1 << 20;
        let missing = |it: &Use| it.memory.missing(member, it.bytes.clone(), it.access);
        context.has_separate_memories()
            && self.uses.iter().map(missing).sum::<usize>() >= WORTH_A_THREAD
    }

    pub fn kernel_name(&self) -> Option<&str> {
        self.others.iter().find_map(|it| Some(it.downcast_ref::<Loaded>()?.info().name.as_str()))
    }

    fn include(&mut self, other: &Self) {
        self.uses.extend(other.uses.iter().cloned());
        self.others.extend(other.others.iter().cloned());
        self.printed.extend(other.printed.iter().cloned());
    }

    /// The host's share of the command, after the device's and before its event completes.
    pub fn complete(&self) {
        self.printed.iter().for_each(|output| output.flush());
    }
}

impl Command {
    /// A command that does nothing.
    pub fn new(kind: u32) -> Self {
        Self {
            kind,
            placing: Placing::Free,
            ops: Ops::Own(SmallVec::new()),
            resources: Resources::default(),
        }
    }

    /// Without a wait list it waits for every earlier command.
    pub fn marker(has_waits: bool) -> Self {
        let placing = if has_waits { Placing::Free } else { Placing::Join };
        Self { placing, ..Self::new(CL_COMMAND_MARKER) }
    }

    pub fn barrier(has_waits: bool) -> Self {
        let placing = if has_waits { Placing::Fence } else { Placing::JoinAndFence };
        Self { placing, ..Self::new(CL_COMMAND_BARRIER) }
    }

    fn uses(&mut self, memory: Arc<Memory>, bytes: Range<usize>, access: Access) {
        self.resources.uses.push(Use { memory, bytes, access });
    }

    fn keeps(&mut self, object: Arc<dyn Any + Send + Sync>) {
        self.resources.others.push(object);
    }
}
