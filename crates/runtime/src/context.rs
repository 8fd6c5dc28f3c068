//! A context, and its use of each device.

use std::sync::{Arc, OnceLock, Weak};

use crate::background::Callbacks;
use crate::callback::Destructors;
use crate::device::{CopyOp, Op, OpenDevice, Rows, Space, Stream, Submission};
use crate::memory::{Addressed, Blocks};
use crate::object::{Header, Kind};
use crate::platform::{LogicalDevice, Platform};
use crate::queue::Queue;
use crate::sync::Mutex;
use crate::{Error, Result, ensure, error, object, process};

/// Receives the reasons for errors that no return value can carry.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

/// The [`Member::memory`] of the host, and of every device that uses it.
pub(crate) const HOST_MEMORY: usize = 0;

#[repr(C)]
pub struct Context {
    header: Header,
    pub blocks: Blocks,
    pub(crate) addressed: Addressed,
    members: Vec<Member>,
    /// Allocates and copies the host's memory, where no member uses that.
    spare_host: Option<Member>,
    memory_count: usize,
    queues: Mutex<Vec<Weak<Queue>>>,
    /// Those of user events.
    pub(crate) callbacks: Callbacks,
    /// As the application gave them: empty, or with the closing zero.
    pub properties: Vec<isize>,
    notify: Option<Notify>,
    pub destructors: Destructors,
    pub platform: Arc<Platform>,
}

object!(Context, Context, _cl_context, CL_INVALID_CONTEXT);

impl Context {
    /// `devices` is not empty; repeats are ignored.
    pub fn new(
        devices: &[Arc<LogicalDevice>],
        properties: Vec<isize>,
        notify: Option<Notify>,
    ) -> Arc<Self> {
        let (mut members, mut discrete) = (Vec::<Member>::new(), 0);
        for device in devices {
            if !members.iter().any(|member| Arc::ptr_eq(&member.device, device)) {
                discrete += usize::from(!device.uses_host_memory());
                let memory = if device.uses_host_memory() { HOST_MEMORY } else { discrete };
                members.push(Member::new(members.len(), memory, device.clone()));
            }
        }
        let platform = devices[0].platform();
        let spare_host = || Member::new(usize::MAX, HOST_MEMORY, platform.host_device().clone());
        Arc::new(Self {
            header: Header::new(Kind::Context),
            blocks: Blocks::default(),
            addressed: Addressed::default(),
            spare_host: (discrete == members.len()).then(spare_host),
            members,
            memory_count: 1 + discrete,
            queues: Mutex::default(),
            callbacks: Callbacks::default(),
            properties,
            notify,
            destructors: Destructors::default(),
            platform,
        })
    }

    /// A member whose memory is the host's.
    pub(crate) fn host(&self) -> &Member {
        let mut all = self.members.iter().chain(&self.spare_host);
        all.find(|member| member.memory == HOST_MEMORY).expect("every context has a host")
    }

    /// The members that have memory of their own.
    pub(crate) fn discrete_members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.memory != HOST_MEMORY)
    }

    pub(crate) fn memory_count(&self) -> usize {
        self.memory_count
    }

    /// Whether commands can run in more than one memory, so that data must follow them.
    pub(crate) fn has_separate_memories(&self) -> bool {
        self.memory_count > 1 && self.members.len() > 1
    }

    /// The largest object that some device takes.
    pub fn max_allocation(&self) -> u64 {
        self.members.iter().map(|member| member.device.info().max_allocation).max().unwrap_or(0)
    }

    pub(crate) fn add_queue(&self, queue: &Arc<Queue>) {
        let mut queues = self.queues.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() > 0);
            let live = queues.len();
            queues.reserve(live);
        }
        queues.push(Arc::downgrade(queue));
    }

    pub fn queues(&self) -> Vec<Arc<Queue>> {
        self.queues.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// `CL_INVALID_DEVICE` for a device that is not in the context.
    pub fn member(&self, device: &LogicalDevice) -> Result<&Member> {
        let found = self.members.iter().find(|member| std::ptr::eq(&*member.device, device));
        found.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not in the context"))
    }

    /// Tells the application about an error that arose after its call had returned.
    pub fn report(&self, error: &Error) {
        tracing::error!("{error}");
        if let Some(notify) = &self.notify {
            notify(error.reason());
        }
    }
}

/// One device of a context.
pub struct Member {
    /// Its index in [`Context::members`].
    pub index: usize,
    pub device: Arc<LogicalDevice>,
    /// The number of the memory that it works in: the host's, or the device's own.
    pub(crate) memory: usize,
    /// The process generation that made the context.
    generation: u32,
    open: OnceLock<Arc<dyn OpenDevice>>,
    opening: Mutex<()>,
    /// The stream of [`Member::run_now`], and its last point.
    own_stream: Mutex<Option<(Box<dyn Stream>, u64)>>,
    /// What `get_default_queue` gives its kernels.
    pub(crate) default_queue: Mutex<Weak<Queue>>,
}

impl Member {
    fn new(index: usize, memory: usize, device: Arc<LogicalDevice>) -> Self {
        Self {
            index,
            device,
            memory,
            generation: process::generation(),
            open: OnceLock::new(),
            opening: Mutex::default(),
            own_stream: Mutex::default(),
            default_queue: Mutex::default(),
        }
    }

    /// A GPU's channels and memory stay with the process that made them.
    #[inline]
    pub fn check_usable(&self) -> Result<()> {
        let usable = self.memory == HOST_MEMORY || self.generation == process::generation();
        ensure!(usable, CL_OUT_OF_RESOURCES, "a forked child cannot use its parent's GPU context");
        Ok(())
    }

    /// Opens the device on first use.
    pub fn open(&self) -> Result<&dyn OpenDevice> {
        self.check_usable()?;
        if let Some(open) = self.open.get() {
            return Ok(&**open);
        }
        let _only_one = self.opening.lock();
        let open = match self.open.get() {
            Some(open) => open.clone(),
            None => self.device.open()?,
        };
        Ok(&**self.open.get_or_init(|| open))
    }

    /// Runs an op outside any queue, and waits for it.
    ///
    /// # Safety
    /// The op is valid as [`Stream::submit`] requires, for the length of the call.
    pub unsafe fn run_now(&self, op: Op) -> Result<()> {
        self.check_usable()?;
        let mut own_stream = self.own_stream.lock();
        let (stream, last) = match &mut *own_stream {
            Some(made) => made,
            none => none.insert((self.open()?.create_stream()?, 0)),
        };
        let point = *last + 1;
        let submission = Submission {
            point,
            ops: &[op],
            waits: &[],
            timed: false,
            awaited: true,
            follows_unseen: false,
        };
        // SAFETY: the caller vouches for the op, which ends below. The lock orders the points.
        unsafe { stream.submit(&submission) }?;
        *last = point;
        stream.wait(point);
        stream.fault().map_or(Ok(()), Err)
    }

    /// Copies `bytes`, which are not empty, into an allocation of this device.
    ///
    /// # Safety
    /// The allocation has room for them at `address`.
    pub unsafe fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let copy = CopyOp {
            from: Rows::linear(Space::Host, bytes.as_ptr() as u64),
            to: Rows::linear(Space::Device, address),
            extent: [bytes.len(), 1, 1],
        };
        // SAFETY: the source is borrowed, and the caller vouches for the target.
        unsafe { self.run_now(Op::Copy(copy)) }
    }
}
