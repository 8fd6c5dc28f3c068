//! A context, and its use of each device.

use std::sync::{Arc, OnceLock};

use crate::callback::Destructors;
use crate::device::{CopyOp, Op, OpenDevice, Rows, Space, Stream, Submission};
use crate::object::{Header, Kind};
use crate::platform::{LogicalDevice, Platform};
use crate::sync::Mutex;
use crate::{Error, Result, error, object};

/// Receives the reasons for errors that no return value can carry.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    header: Header,
    pub platform: Arc<Platform>,
    members: Vec<Member>,
    /// As the application gave them: empty, or with the closing zero.
    pub properties: Vec<isize>,
    notify: Option<Notify>,
    pub destructors: Destructors,
}

object!(Context, Context, CL_INVALID_CONTEXT);

impl Context {
    /// `devices` is not empty; repeats are ignored.
    pub fn new(
        devices: &[Arc<LogicalDevice>],
        properties: Vec<isize>,
        notify: Option<Notify>,
    ) -> Arc<Self> {
        let mut members: Vec<Member> = Vec::new();
        for device in devices {
            if !members.iter().any(|member| Arc::ptr_eq(&member.device, device)) {
                members.push(Member::new(members.len(), device.clone()));
            }
        }
        Arc::new(Self {
            header: Header::new(Kind::Context),
            platform: devices[0].platform(),
            members,
            properties,
            notify,
            destructors: Destructors::default(),
        })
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
    /// Its place in [`Context::members`].
    pub index: usize,
    pub device: Arc<LogicalDevice>,
    open: OnceLock<Arc<dyn OpenDevice>>,
    opening: Mutex<()>,
    /// The stream of [`Member::run_now`], and its last point.
    errands: Mutex<Option<(Box<dyn Stream>, u64)>>,
}

impl Member {
    fn new(index: usize, device: Arc<LogicalDevice>) -> Self {
        Self {
            index,
            device,
            open: OnceLock::new(),
            opening: Mutex::default(),
            errands: Mutex::default(),
        }
    }

    /// Opens the device on first use.
    pub fn open(&self) -> Result<&dyn OpenDevice> {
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
    pub fn run_now(&self, op: Op) -> Result<()> {
        let mut errands = self.errands.lock();
        let (stream, last) = match &mut *errands {
            Some(errands) => errands,
            none => none.insert((self.open()?.create_stream()?, 0)),
        };
        let point = *last + 1;
        stream.submit(&Submission {
            point,
            ops: &[op],
            waits: &[],
            timed: false,
            awaited: true,
        })?;
        *last = point;
        stream.wait(point);
        stream.fault().map_or(Ok(()), Err)
    }

    /// Copies `bytes`, which are not empty, into an allocation of this device.
    pub fn upload(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.run_now(Op::Copy(CopyOp {
            from: Rows::linear(Space::Host, bytes.as_ptr() as u64),
            to: Rows::linear(Space::Device, address),
            extent: [bytes.len(), 1, 1],
        }))
    }
}
