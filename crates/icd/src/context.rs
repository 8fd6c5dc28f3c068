//! Contexts.

use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::context::{Context, Notify};
use ferrule_runtime::platform::{LogicalDevice, Platform};
use ferrule_runtime::{Result, bail, ensure, error};

use crate::decode::{Opaque, nonempty_list, property_list, property_pairs};
use crate::handle::{borrow, borrow_all, publish, release, retain};
use crate::info::Reply;
use crate::startup::system_platform;

type NotifyFn = unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void);

/// A callback that receives a handle and the application's pointer.
pub(crate) type DestructorFn<H> = unsafe extern "C" fn(H, *mut c_void);

entry!(
    unsafe fn clCreateContext(
        properties: *const isize,
        count: u32,
        devices: *const cl_device_id,
        notify: Option<NotifyFn>,
        user_data: *mut c_void,
    ) -> Result<cl_context> {
        // SAFETY: the lists are null or as long as stated, and hold null or live handles.
        let (request, devices) = unsafe {
            let request = Request::decode(properties, notify, user_data)?;
            (request, borrow_all::<LogicalDevice>(nonempty_list(devices, count)?)?)
        };
        Ok(request.create(&devices))
    }

    unsafe fn clCreateContextFromType(
        properties: *const isize,
        device_type: u64,
        notify: Option<NotifyFn>,
        user_data: *mut c_void,
    ) -> Result<cl_context> {
        // SAFETY: the list is null or ends with a zero.
        let request = unsafe { Request::decode(properties, notify, user_data) }?;
        let platform = request.platform.as_ref().unwrap_or_else(|| system_platform());
        let devices = platform.devices_of_type(device_type)?;
        Ok(request.create(&devices))
    }

    unsafe fn clRetainContext(context: cl_context) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Context>(context) }
    }

    unsafe fn clReleaseContext(context: cl_context) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { release::<Context>(context) }.map(drop)
    }

    unsafe fn clGetContextInfo(
        context: cl_context,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (context, reply) =
            unsafe { (borrow::<Context>(context)?, Reply::new(room, value, size)) };
        match query {
            CL_CONTEXT_REFERENCE_COUNT => reply.reference_count(&**context),
            CL_CONTEXT_NUM_DEVICES => reply.value(context.members().len() as u32),
            CL_CONTEXT_DEVICES => reply.handles(context.members().iter().map(|m| &*m.device)),
            CL_CONTEXT_PROPERTIES => reply.list(&context.properties),
            _ => reply.unknown(query),
        }
    }

    unsafe fn clSetContextDestructorCallback(
        handle: cl_context,
        callback: Option<DestructorFn<cl_context>>,
        user_data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the callback takes these arguments.
        unsafe {
            borrow::<Context>(handle)?.destructors.push(destructor(handle, callback, user_data)?);
        }
        Ok(())
    }
);

/// # Safety
/// `callback` may be called with the two pointers on any thread.
pub(crate) unsafe fn destructor<T: 'static>(
    handle: *mut T,
    callback: Option<DestructorFn<*mut T>>,
    user_data: *mut c_void,
) -> Result<ferrule_runtime::callback::Callback> {
    let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
    let (handle, user_data) = (Opaque::new(handle), Opaque::new(user_data));
    // SAFETY: the caller's promise.
    Ok(Box::new(move || unsafe { callback(handle.get(), user_data.get()) }))
}

/// The arguments that both ways of creating a context share.
struct Request {
    properties: Vec<isize>,
    platform: Option<Arc<Platform>>,
    notify: Option<Notify>,
}

impl Request {
    unsafe fn decode(
        properties: *const isize,
        notify: Option<NotifyFn>,
        user_data: *mut c_void,
    ) -> Result<Self> {
        // SAFETY: the list is null or ends with a zero.
        let properties = unsafe { property_list(properties) }.to_vec();
        let mut platform = None;
        for &[name, value] in property_pairs(&properties, CL_INVALID_PROPERTY)? {
            match name {
                CL_CONTEXT_PLATFORM => {
                    // SAFETY: this property's value is a handle.
                    platform = Some(unsafe { borrow::<Platform>(value as _) }?.clone());
                }
                CL_CONTEXT_INTEROP_USER_SYNC if matches!(value, 0 | 1) => {}
                _ => bail!(CL_INVALID_PROPERTY, "{name:#x} = {value} is not a context property"),
            }
        }
        ensure!(notify.is_some() || user_data.is_null(), CL_INVALID_VALUE, "the callback is null");
        let user_data = Opaque::new(user_data);
        let notify = notify.map(|notify| -> Notify {
            Box::new(move |reason| {
                let reason = CString::new(reason).unwrap_or_default();
                // SAFETY: the application gave this callback for this pointer.
                unsafe { notify(reason.as_ptr(), std::ptr::null(), 0, user_data.get()) }
            })
        });
        Ok(Self { properties, platform, notify })
    }

    fn create(self, devices: &[Arc<LogicalDevice>]) -> cl_context {
        publish(Context::new(devices, self.properties, self.notify))
    }
}
