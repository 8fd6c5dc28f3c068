//! What several of these tests need.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use ferrule::OwnPlatform;
use ferrule_ult::api::*;
use ferrule_ult::gpu::Model;
use ferrule_ult::rig::{Owned, Rig, devices};
use ferrule_ult::{MockOs, code, ok, query, try_create};

/// Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

/// A platform with mock GPUs, then the CPU.
pub struct Machine {
    pub devices: Vec<cl_device_id>,
    _platform: OwnPlatform,
    pub os: Arc<MockOs>,
}

impl Machine {
    pub fn with_gpus(count: usize) -> Self {
        let os = MockOs::with_gpus(&vec![Model::H100; count]);
        let platform = OwnPlatform::new(os.clone(), os.clock().clone());
        let devices = devices(platform.handle(), CL_DEVICE_TYPE_ALL);
        assert_eq!(devices.len(), count + 1);
        Self { devices, _platform: platform, os }
    }

    /// Runs `test` on a mock GPU and on the CPU. The mock runs no kernels.
    pub fn each(test: impl Fn(&Rig)) {
        let machine = Self::with_gpus(1);
        machine.devices.iter().for_each(|&device| test(&Rig::new(&[device])));
    }
}

pub struct Event(pub Owned<cl_event>);

impl Event {
    pub fn user(rig: &Rig) -> Self {
        Self(Owned(try_create!(clCreateUserEvent(rig.context.0)).unwrap(), clReleaseEvent))
    }

    /// The event of what `enqueue` does with a wait list and a place for an event.
    #[track_caller]
    pub fn of(
        waits: &[&Self],
        enqueue: impl FnOnce(u32, *const cl_event, *mut cl_event) -> i32,
    ) -> Self {
        let (handles, mut event) =
            (waits.iter().map(|wait| wait.0.0).collect::<Vec<_>>(), null_mut());
        let list = if waits.is_empty() { null() } else { handles.as_ptr() };
        assert_eq!(enqueue(waits.len() as u32, list, &mut event), CL_SUCCESS);
        Self(Owned(event, clReleaseEvent))
    }

    pub fn marker(rig: &Rig, waits: &[&Self]) -> Self {
        Self::of(waits, |count, waits, event| {
            code!(clEnqueueMarkerWithWaitList(rig.queue.0, count, waits, event))
        })
    }

    /// Fills these words of a buffer.
    pub fn fill(
        rig: &Rig,
        buffer: cl_mem,
        words: std::ops::Range<usize>,
        value: u32,
        waits: &[&Self],
    ) -> Self {
        let (pattern, offset, size) = ((&raw const value).cast(), words.start * 4, words.len() * 4);
        Self::of(waits, |count, waits, event| {
            code!(clEnqueueFillBuffer(
                rig.queue.0,
                buffer,
                pattern,
                4,
                offset,
                size,
                count,
                waits,
                event
            ))
        })
    }

    pub fn set(&self, status: i32) {
        ok!(clSetUserEventStatus(self.0.0, status));
    }

    pub fn status(&self) -> i32 {
        query!(clGetEventInfo(self.0.0, CL_EVENT_COMMAND_EXECUTION_STATUS) as i32)
    }

    pub fn wait(&self) -> i32 {
        code!(clWaitForEvents(1, &self.0.0))
    }
}

/// Collects the calls of callbacks, from any thread.
pub struct Calls(Sender<i32>, Receiver<i32>);

impl Calls {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self(sender, receiver)
    }

    /// The `user_data` for one call of a function below.
    pub fn ticket(&self, number: i32) -> *mut c_void {
        Box::into_raw(Box::new((self.0.clone(), number))).cast()
    }

    /// Sends the ticket's number plus `extra`.
    pub unsafe fn redeem(ticket: *mut c_void, extra: i32) {
        // SAFETY: the pointer came from `ticket`, and is used once.
        let (sender, number) = *unsafe { Box::from_raw(ticket.cast::<(Sender<i32>, i32)>()) };
        sender.send(number + extra).unwrap();
    }

    pub unsafe extern "C" fn on_destroy<H>(_: H, ticket: *mut c_void) {
        // SAFETY: the test passed a ticket.
        unsafe { Self::redeem(ticket, 0) }
    }

    pub unsafe extern "C" fn on_status(_: cl_event, status: i32, ticket: *mut c_void) {
        // SAFETY: the test passed a ticket.
        unsafe { Self::redeem(ticket, status) }
    }

    pub fn next(&self) -> i32 {
        self.1.recv_timeout(PATIENCE).expect("no callback came")
    }

    pub fn so_far(&self) -> Vec<i32> {
        self.1.try_iter().collect()
    }
}

pub fn sub_buffer(
    buffer: cl_mem,
    flags: u64,
    origin: usize,
    size: usize,
) -> Result<Owned<cl_mem>, i32> {
    let region = cl_buffer_region { origin, size };
    try_create!(clCreateSubBuffer(
        buffer,
        flags,
        CL_BUFFER_CREATE_TYPE_REGION,
        (&raw const region).cast()
    ))
    .map(|handle| Owned(handle, clReleaseMemObject))
}

pub fn image(
    rig: &Rig,
    order: u32,
    data_type: u32,
    description: cl_image_desc,
) -> Result<Owned<cl_mem>, i32> {
    let format = cl_image_format { image_channel_order: order, image_channel_data_type: data_type };
    try_create!(clCreateImage(rig.context.0, 0, &format, &description, null_mut()))
        .map(|handle| Owned(handle, clReleaseMemObject))
}

pub fn flat(image_width: usize, image_height: usize) -> cl_image_desc {
    cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE2D,
        image_width,
        image_height,
        ..Default::default()
    }
}

/// Maps these words, lets `visit` see them, and unmaps them on `unmapper`'s queue.
pub fn with_mapped(
    [mapper, unmapper]: [&Rig; 2],
    buffer: cl_mem,
    flags: u64,
    words: std::ops::Range<usize>,
    visit: impl FnOnce(&mut [u32]),
) {
    let (queue, offset, size) = (mapper.queue.0, words.start * 4, words.len() * 4);
    let pointer = try_create!(clEnqueueMapBuffer(
        queue,
        buffer,
        CL_TRUE,
        flags,
        offset,
        size,
        0,
        null(),
        null_mut()
    ))
    .unwrap();
    // SAFETY: these words are mapped.
    visit(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), words.len()) });
    let unmap = |count, waits, event| {
        code!(clEnqueueUnmapMemObject(unmapper.queue.0, buffer, pointer, count, waits, event))
    };
    assert_eq!(Event::of(&[], unmap).wait(), CL_SUCCESS);
}

/// Runs `function` as a native kernel.
pub fn native(rig: &Rig, waits: &[&Event], function: impl FnOnce() + Send + 'static) -> Event {
    type Boxed = Box<dyn FnOnce() + Send>;
    unsafe extern "C" fn call(arguments: *mut c_void) {
        // SAFETY: the arguments are the pointer from below, and the command runs once.
        let function = unsafe { Box::from_raw(*arguments.cast::<*mut Boxed>()) };
        function();
    }
    let mut boxed = Box::into_raw(Box::new(Box::new(function) as Boxed));
    let arguments = (&raw mut boxed).cast();
    Event::of(waits, |count, waits, event| {
        code!(clEnqueueNativeKernel(
            rig.queue.0,
            Some(call),
            arguments,
            8,
            0,
            null(),
            null(),
            count,
            waits,
            event
        ))
    })
}
