//! Command buffers. Their commands run in the order of recording, which honours every
//! synchronisation point, as one command of a queue.

use std::sync::{Arc, OnceLock, Weak};

use smallvec::SmallVec;

use super::{Command, NdRange, Ops, Resources, Use};
use crate::cl::*;
use crate::device::Op;
use crate::kernel::{Arguments, Kernel};
use crate::memory::Users;
use crate::object::{Header, Kind};
use crate::queue::Queue;
use crate::sync::{Mutex, MutexGuard};
use crate::{Result, bail, ensure, object};

pub const UPDATABLE_FIELDS: u64 = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

#[repr(C)]
pub struct CommandBuffer {
    header: Header,
    state: Mutex<State>,
    pub queue: Arc<Queue>,
    /// As the application gave them: empty, or with the closing zero.
    pub properties: Vec<u64>,
    flags: u64,
    asserts: u64,
}

object!(CommandBuffer, CommandBuffer, _cl_command_buffer_khr, CL_INVALID_COMMAND_BUFFER_KHR);

#[derive(Default)]
struct State {
    /// A command's synchronisation point is its index plus one.
    entries: Vec<Entry>,
    finalized: bool,
    replay: Option<Arc<Replay>>,
}

struct Entry {
    /// `None` for a launch that still lacks arguments.
    command: Option<Command>,
    /// Keeps the application's handle valid.
    _dispatch: Option<Arc<Dispatch>>,
}

/// All commands as they were at one time. An update leaves replays in flight as they are.
struct Replay {
    ops: Arc<[Op]>,
    /// What the device made of the ops. Only a second run shows that this is worth its cost.
    recorded: OnceLock<Arc<[Op]>>,
    resources: Resources,
    /// Each of their memory objects once, which is enough to outdate the host's copies of a GPU's.
    memories: OnceLock<SmallVec<[Use; 3]>>,
    /// The queues that the memory objects in `resources` have been told of.
    users: Users,
}

impl Replay {
    fn recorded(&self, queue: &Queue) -> Result<Arc<[Op]>> {
        // Each run gives its launches other printf buffers.
        if self.resources.prints() {
            return Ok(self.ops.clone());
        }
        if let Some(ops) = self.recorded.get() {
            return Ok(ops.clone());
        }
        // SAFETY: these are commands' ops, and `self` holds both their resources and the recording.
        let recording = unsafe { queue.member().open()?.record(&self.ops) }?;
        let ops = recording.map_or_else(|| self.ops.clone(), |it| Arc::from([Op::Replay(it)]));
        Ok(self.recorded.get_or_init(|| ops).clone())
    }
}

/// A recorded launch: a `cl_mutable_command_khr`.
#[repr(C)]
pub struct Dispatch {
    header: Header,
    pub buffer: Weak<CommandBuffer>,
    index: usize,
    pub kernel: Arc<Kernel>,
    /// As the application gave them: empty, or with the closing zero.
    pub properties: Vec<u64>,
    pub updatable: u64,
    setup: Mutex<Setup>,
}

object!(Dispatch, MutableCommand, _cl_mutable_command_khr, CL_INVALID_MUTABLE_COMMAND_KHR);

#[derive(Clone)]
pub struct Setup {
    pub arguments: Arguments,
    pub range: NdRange,
}

impl Dispatch {
    pub fn setup(&self) -> MutexGuard<'_, Setup> {
        self.setup.lock()
    }

    /// # Safety
    /// As for [`Command::launch`].
    unsafe fn command(&self, queue: &Queue, setup: &Setup) -> Result<Option<Command>> {
        let kind = CL_COMMAND_NDRANGE_KERNEL;
        // SAFETY: the caller's promise.
        match unsafe { Command::launch(queue, kind, &self.kernel, &setup.arguments, &setup.range) }
        {
            Err(error)
                if error.code() == CL_INVALID_KERNEL_ARGS
                    && self.updatable & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0
                    && self.buffer.upgrade().is_some_and(|buffer| buffer.is_mutable()) =>
            {
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

impl CommandBuffer {
    /// `pairs` are those of `properties`.
    pub fn new(queue: &Arc<Queue>, properties: &[u64], pairs: &[[u64; 2]]) -> Result<Arc<Self>> {
        const FLAGS: u64 = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR;
        let (mut flags, mut asserts) = (0, 0);
        for &[name, value] in pairs {
            match name {
                CL_COMMAND_BUFFER_FLAGS_KHR if value & !FLAGS == 0 => flags = value,
                CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR if value <= 1 => asserts = value,
                _ => bail!(CL_INVALID_VALUE, "{name:#x} = {value:#x} is not a valid property"),
            }
        }
        let (header, state) = (Header::new(Kind::CommandBuffer), Mutex::default());
        let (queue, properties) = (queue.clone(), properties.to_vec());
        Ok(Arc::new(Self { header, state, queue, properties, flags, asserts }))
    }

    fn is_mutable(&self) -> bool {
        self.flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0
    }

    /// A `cl_command_buffer_state_khr`.
    pub fn state(&self) -> u32 {
        let state = self.state.lock();
        if !state.finalized {
            CL_COMMAND_BUFFER_STATE_RECORDING_KHR
        } else if state.is_complete() {
            CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR
        } else {
            CL_COMMAND_BUFFER_STATE_FINALIZED_KHR
        }
    }

    /// Returns the command's synchronisation point.
    pub fn record(
        &self,
        waits: &[u32],
        make: impl FnOnce(&Queue) -> Result<Command>,
    ) -> Result<u32> {
        let mut state = self.state.lock();
        state.check_recording(waits)?;
        state.entries.push(Entry { command: Some(make(&self.queue)?), _dispatch: None });
        Ok(state.entries.len() as u32)
    }

    /// `pairs` are those of `properties`.
    ///
    /// # Safety
    /// As for [`Command::launch`], each time that the buffer runs.
    pub unsafe fn record_launch(
        self: &Arc<Self>,
        waits: &[u32],
        (properties, pairs): (&[u64], &[[u64; 2]]),
        kernel: &Arc<Kernel>,
        range: NdRange,
    ) -> Result<(u32, Arc<Dispatch>)> {
        let mut state = self.state.lock();
        state.check_recording(waits)?;
        let (mut updatable, mut asserts) = (UPDATABLE_FIELDS, self.asserts);
        for &[name, value] in pairs {
            match name {
                CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR if value & !UPDATABLE_FIELDS == 0 => {
                    updatable = value
                }
                CL_MUTABLE_DISPATCH_ASSERTS_KHR if value <= 1 => asserts |= value,
                _ => bail!(CL_INVALID_VALUE, "{name:#x} = {value:#x} is not a valid property"),
            }
        }
        let countable = asserts == 0 || range.local.is_some();
        ensure!(countable, CL_INVALID_VALUE, "a promise about the groups needs a local size");
        let dispatch = Arc::new(Dispatch {
            header: Header::new(Kind::MutableCommand),
            buffer: Arc::downgrade(self),
            index: state.entries.len(),
            kernel: kernel.clone(),
            properties: properties.to_vec(),
            updatable,
            setup: Mutex::new(Setup { arguments: kernel.arguments().clone(), range }),
        });
        // SAFETY: the caller's promise.
        let command = unsafe { dispatch.command(&self.queue, &dispatch.setup()) }?;
        state.entries.push(Entry { command, _dispatch: Some(dispatch.clone()) });
        Ok((state.entries.len() as u32, dispatch))
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.check_recording(&[])?;
        state.finalized = true;
        Ok(())
    }

    pub fn check_updatable(&self) -> Result<()> {
        let updatable = self.is_mutable() && self.state.lock().finalized;
        ensure!(updatable, CL_INVALID_OPERATION, "the command buffer is immutable or recording");
        Ok(())
    }

    pub fn check_own(&self, dispatch: &Dispatch) -> Result<()> {
        let own = std::ptr::eq(dispatch.buffer.as_ptr(), self);
        ensure!(own, CL_INVALID_MUTABLE_COMMAND_KHR, "the command is of another command buffer");
        Ok(())
    }

    /// Makes all of the changes to its own launches, or none.
    ///
    /// # Safety
    /// As for [`Self::record_launch`], of each new setup.
    pub unsafe fn update(&self, changes: Vec<(Arc<Dispatch>, Setup)>) -> Result<()> {
        // SAFETY: the caller's promise.
        let remake = |(dispatch, setup): &(Arc<Dispatch>, Setup)| unsafe {
            dispatch.command(&self.queue, setup)
        };
        let mut commands = changes.iter().map(remake).collect::<Result<Vec<_>>>()?;
        // What is replaced may run destructor callbacks, so it is dropped after the lock.
        let _stale;
        let mut state = self.state.lock();
        for ((dispatch, setup), command) in changes.into_iter().zip(&mut commands) {
            std::mem::swap(&mut state.entries[dispatch.index].command, command);
            *dispatch.setup() = setup;
        }
        _stale = state.replay.take();
        Ok(())
    }

    /// The command that runs the buffer on `queue`.
    pub fn command(&self, queue: &Arc<Queue>) -> Result<Command> {
        queue.check_context(&self.queue.context, "command buffer")?;
        let same_device = Arc::ptr_eq(queue.device(), self.queue.device());
        ensure!(same_device, CL_INVALID_DEVICE, "the commands were recorded for another device");
        let mut state = self.state.lock();
        let (ops, replay) = match &state.replay {
            Some(replay) => (replay.recorded(queue)?, replay.clone()),
            None => self.assemble(&mut state).map(|replay| (replay.ops.clone(), replay))?,
        };
        drop(state);
        let mut command = Command::new(CL_COMMAND_COMMAND_BUFFER_KHR);
        command.ops = Ops::Shared(ops);
        if queue.context.has_separate_memories() {
            command.resources.uses = replay.resources.uses.clone();
        } else if !queue.member().device.uses_host_memory() {
            let memories = replay.memories.get_or_init(|| replay.resources.whole_memories());
            command.resources.uses = memories.clone();
        }
        if replay.users.add(queue) {
            replay.resources.note_user(queue);
        }
        command.resources.printers = replay.resources.printers.clone();
        command.keeps(replay);
        Ok(command)
    }

    fn assemble(&self, state: &mut State) -> Result<Arc<Replay>> {
        let ready = state.finalized && state.is_complete();
        ensure!(ready, CL_INVALID_OPERATION, "the command buffer is recording or lacks arguments");
        let (mut ops, mut resources) = (Vec::new(), Resources::default());
        for command in state.entries.iter().filter_map(|entry| entry.command.as_ref()) {
            resources.include(&command.resources, ops.len());
            ops.extend_from_slice(command.ops.as_slice());
        }
        let (recorded, memories, users) = Default::default();
        let replay = Arc::new(Replay { ops: ops.into(), recorded, resources, memories, users });
        Ok(state.replay.insert(replay).clone())
    }
}

impl State {
    fn is_complete(&self) -> bool {
        self.entries.iter().all(|entry| entry.command.is_some())
    }

    fn check_recording(&self, waits: &[u32]) -> Result<()> {
        ensure!(!self.finalized, CL_INVALID_OPERATION, "the command buffer has been finalized");
        let known = waits.iter().all(|&point| (1..=self.entries.len()).contains(&(point as usize)));
        ensure!(known, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "a synchronisation point is unknown");
        Ok(())
    }
}
