//! Launching kernels.

use std::ffi::c_void;
use std::ptr::null;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::Command;
use ferrule_runtime::kernel::Kernel;
use ferrule_runtime::queue::Queue;
use ferrule_runtime::{ensure, error};

use crate::commands;
use crate::decode::{bytes, list};
use crate::enqueue::Enqueue;
use crate::handle::{borrow, borrow_all};

type NativeFn = unsafe extern "C" fn(*mut c_void);

entry!(
    unsafe fn clEnqueueNDRangeKernel(
        queue: cl_command_queue,
        kernel: cl_kernel,
        dimensions: u32,
        offset: *const usize,
        global: *const usize,
        local: *const usize,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let kernel = borrow::<Kernel>(kernel)?;
                let range = commands::range(dimensions, offset, global, local)?;
                Command::launch(
                    queue,
                    CL_COMMAND_NDRANGE_KERNEL,
                    &kernel,
                    &kernel.arguments(),
                    &range,
                )
            })
        }
    }

    unsafe fn clEnqueueTask(
        queue: cl_command_queue,
        kernel: cl_kernel,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let (kernel, range) =
                    (borrow::<Kernel>(kernel)?, commands::range(1, null(), &1, &1)?);
                Command::launch(queue, CL_COMMAND_TASK, &kernel, &kernel.arguments(), &range)
            })
        }
    }

    unsafe fn clEnqueueNativeKernel(
        queue: cl_command_queue,
        function: Option<NativeFn>,
        arguments: *mut c_void,
        size: usize,
        length: u32,
        buffers: *const cl_mem,
        locations: *const *const c_void,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            Enqueue::decode(queue, count, waits, event)?.command(|queue| {
                let function =
                    function.ok_or_else(|| error!(CL_INVALID_VALUE, "the function is null"))?;
                let consistent = arguments.is_null() == (size == 0) && (size > 0 || length == 0);
                ensure!(consistent, CL_INVALID_VALUE, "the arguments do not suit their size");
                let locations = list(locations, length, CL_INVALID_VALUE)?.iter();
                let offsets =
                    locations.map(|&location| (location as usize).wrapping_sub(arguments as usize));
                let buffers = borrow_all(list(buffers, length, CL_INVALID_VALUE)?)?;
                let buffers: Vec<_> = buffers.into_iter().zip(offsets).collect();
                Command::native(
                    queue,
                    function,
                    bytes(arguments, size).unwrap_or_default(),
                    &buffers,
                )
            })
        }
    }

    unsafe fn clGetKernelSuggestedLocalWorkSize(
        queue: cl_command_queue,
        kernel: cl_kernel,
        dimensions: u32,
        offset: *const usize,
        global: *const usize,
        local: *mut usize,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let (queue, kernel) = (borrow::<Queue>(queue)?, borrow::<Kernel>(kernel)?);
            let size =
                commands::range(dimensions, offset, global, null())?.local_size(&queue, &kernel)?;
            ensure!(!local.is_null(), CL_INVALID_VALUE, "the output is null");
            local.copy_from(size.map(|side| side as usize).as_ptr(), dimensions as usize);
        }
        Ok(())
    }
);
