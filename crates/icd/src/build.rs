//! Building, compiling and linking programs. Each call finishes its work before it returns.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::compiler::compiler;
use ferrule_runtime::context::Context;
use ferrule_runtime::platform::{LogicalDevice, Platform};
use ferrule_runtime::program::Program;
use ferrule_runtime::{Result, bail, ensure};

use crate::decode::{Out, list, nonempty_list, text};
use crate::entry::code;
use crate::handle::{borrow, borrow_all, publish};

type NotifyFn = unsafe extern "C" fn(cl_program, *mut c_void);

entry!(
    unsafe fn clBuildProgram(
        handle: cl_program,
        count: u32,
        devices: *const cl_device_id,
        options: *const c_char,
        notify: Option<NotifyFn>,
        user_data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the rest is as `Request::decode` needs it.
        let (program, request) = unsafe {
            (
                borrow::<Program>(handle)?,
                Request::decode(count, devices, options, notify, user_data)?,
            )
        };
        let result = program.build(&request.devices, request.options)?;
        request.notify(handle);
        result
    }

    unsafe fn clCompileProgram(
        handle: cl_program,
        count: u32,
        devices: *const cl_device_id,
        options: *const c_char,
        header_count: u32,
        headers: *const cl_program,
        names: *const *const c_char,
        notify: Option<NotifyFn>,
        user_data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and lists and names null or valid.
        let (program, request, headers) = unsafe {
            let program = borrow::<Program>(handle)?;
            let request = Request::decode(count, devices, options, notify, user_data)?;
            let names = list(names, header_count, CL_INVALID_VALUE)?;
            let headers = borrow_all::<Program>(list(headers, header_count, CL_INVALID_VALUE)?)?;
            let headers = names.iter().zip(headers).map(|(&name, header)| match text(name) {
                Some(name) => Ok((ferrule_binary::text::from_bytes(name), header)),
                None => bail!(CL_INVALID_VALUE, "a header's name is null"),
            });
            (program, request, headers.collect::<Result<Vec<_>>>()?)
        };
        let result = program.compile(&request.devices, request.options, &headers)?;
        request.notify(handle);
        result
    }

    /// The one call that can give both an object and an error: the object holds the log.
    unsafe fn clLinkProgram(
        context: cl_context,
        count: u32,
        devices: *const cl_device_id,
        options: *const c_char,
        input_count: u32,
        inputs: *const cl_program,
        notify: Option<NotifyFn>,
        user_data: *mut c_void,
        errcode_ret: *mut i32,
    ) -> Option<cl_program> {
        let link = || {
            // SAFETY: handles are null or live, and lists null or as long as stated.
            let (context, request, inputs) = unsafe {
                let context = borrow::<Context>(context)?;
                let request = Request::decode(count, devices, options, notify, user_data)?;
                (context, request, borrow_all::<Program>(nonempty_list(inputs, input_count)?)?)
            };
            let (program, result) =
                Program::link(&context, &request.devices, request.options, &inputs)?;
            let handle = publish(program);
            request.notify(handle);
            Ok((handle, code(&result)))
        };
        let linked: Result<_> = link();
        // SAFETY: `errcode_ret` is null or writable.
        unsafe { Out::new(errcode_ret) }
            .fill(linked.as_ref().map_or(code(&linked), |linked| linked.1));
        Ok(linked?.0)
    }

    unsafe fn clUnloadPlatformCompiler(platform: cl_platform_id) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { borrow::<Platform>(platform) }?;
        compiler().unload();
        Ok(())
    }

    unsafe fn clUnloadCompiler() -> Result<()> {
        compiler().unload();
        Ok(())
    }
);

/// The arguments that building, compiling and linking share.
struct Request<'a> {
    devices: Vec<Arc<LogicalDevice>>,
    options: &'a [u8],
    notify: Option<NotifyFn>,
    user_data: *mut c_void,
}

impl Request<'_> {
    /// # Safety
    /// `devices` is null or has `count` null or live handles, `options` is null or text, and
    /// `notify` may be called with a program and `user_data`.
    unsafe fn decode(
        count: u32,
        devices: *const cl_device_id,
        options: *const c_char,
        notify: Option<NotifyFn>,
        user_data: *mut c_void,
    ) -> Result<Self> {
        ensure!(notify.is_some() || user_data.is_null(), CL_INVALID_VALUE, "the callback is null");
        // SAFETY: the caller's promise.
        let (devices, options) =
            unsafe { (borrow_all(list(devices, count, CL_INVALID_VALUE)?)?, text(options)) };
        Ok(Self { devices, options: options.unwrap_or_default(), notify, user_data })
    }

    fn notify(&self, program: cl_program) {
        if let Some(notify) = self.notify {
            // SAFETY: promised to `decode`.
            unsafe { notify(program, self.user_data) }
        }
    }
}
