//! Commands: checked requests, turned into a device's ops and the objects that those need.

mod buffer;
mod host_copies;
mod launch;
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
use crate::executable::Executable;
use crate::memory::{Access, Memory};
use crate::queue::{Queue, Sequencing};
use crate::trace::TracedLaunch;
use crate::{Result, printf};

/// Its ops are valid, as [`Stream::submit`](crate::device::Stream::submit) requires, for as long as
/// its resources live. The constructors check that for the runtime's own objects. They are `unsafe`
/// where only the application can promise it: for its pointers, its kernels and its functions.
pub struct Command {
    /// A `cl_command_type`.
    pub kind: u32,
    pub(crate) sequencing: Sequencing,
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
    printers: Vec<Printer>,
}

/// A launch whose kernel leaves its output to the host.
#[derive(Clone)]
struct Printer {
    /// Its pieces among the command's ops.
    ops: Range<usize>,
    executable: Arc<Executable>,
    /// Made only when the command goes to its stream.
    output: Option<Arc<printf::Output>>,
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
    pub fn need_long_copy(&self, context: &Context, member: &Member) -> bool {
        const WORTH_A_THREAD: usize = 1 << 20;
        let missing = |it: &Use| it.memory.missing(member, it.bytes.clone(), it.access);
        context.has_separate_memories()
            && self.uses.iter().map(missing).sum::<usize>() >= WORTH_A_THREAD
    }

    pub fn traced_launch(&self) -> Option<&TracedLaunch> {
        self.others.iter().find_map(|it| it.downcast_ref())
    }

    /// Adds those of a command whose ops follow `ops_before` others.
    fn include(&mut self, other: &Self, ops_before: usize) {
        self.uses.extend(other.uses.iter().cloned());
        self.others.extend(other.others.iter().cloned());
        self.printers.extend(other.printers.iter().map(|printer| Printer {
            ops: printer.ops.start + ops_before..printer.ops.end + ops_before,
            ..printer.clone()
        }));
    }

    /// Lets the memory objects find the queue if they are released before the command ends.
    #[inline]
    pub fn note_user(&self, queue: &Arc<Queue>) {
        self.uses.iter().for_each(|it| _ = it.memory.users().add(queue));
    }

    /// Whether the host has output to print when the command ends.
    #[inline]
    pub fn prints(&self) -> bool {
        !self.printers.is_empty()
    }

    /// Gives each printing launch among `ops` its buffer.
    pub fn open_outputs(&mut self, member: &Member, ops: &mut Ops) -> Result<()> {
        let mut own: SmallVec<_> = ops.as_slice().into();
        for printer in &mut self.printers {
            let output = printf::Output::new(member.open()?, &printer.executable)?;
            for op in &mut own[printer.ops.clone()] {
                if let Op::Launch(launch) = op {
                    launch.block.header_mut().printf_buffer = output.address();
                }
            }
            printer.output = Some(Arc::new(output));
        }
        *ops = Ops::Own(own);
        Ok(())
    }

    /// The host's share of the command, after the device's and before its event completes.
    pub fn complete(&self) -> Result<()> {
        let outputs = self.printers.iter().flat_map(|printer| &printer.output);
        outputs.map(|output| output.flush()).fold(Ok(()), Result::and)
    }
}

impl Command {
    /// A command that does nothing.
    pub fn new(kind: u32) -> Self {
        Self {
            kind,
            sequencing: Sequencing::Free,
            ops: Ops::Own(SmallVec::new()),
            resources: Resources::default(),
        }
    }

    /// Without a wait list it waits for every earlier command.
    pub fn marker(has_waits: bool) -> Self {
        let sequencing = if has_waits { Sequencing::Free } else { Sequencing::Join };
        Self { sequencing, ..Self::new(CL_COMMAND_MARKER) }
    }

    pub fn barrier(has_waits: bool) -> Self {
        let sequencing = if has_waits { Sequencing::Fence } else { Sequencing::JoinAndFence };
        Self { sequencing, ..Self::new(CL_COMMAND_BARRIER) }
    }

    fn uses(&mut self, memory: Arc<Memory>, bytes: Range<usize>, access: Access) {
        self.resources.uses.push(Use { memory, bytes, access });
    }

    /// For a command that is one launch, with all its pieces pushed.
    fn prints_on_host(&mut self, executable: &Arc<Executable>) {
        let (ops, executable) = (0..self.ops.as_slice().len(), executable.clone());
        self.resources.printers.push(Printer { ops, executable, output: None });
    }

    fn keeps(&mut self, object: Arc<dyn Any + Send + Sync>) {
        self.resources.others.push(object);
    }
}
