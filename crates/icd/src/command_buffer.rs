//! Command buffers and the updating of their launches.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::{CommandBuffer, Dispatch, Setup};
use ferrule_runtime::{Result, bail, ensure, error};

use crate::commands::sizes;
use crate::decode::{bytes, list, nonempty_list, property_list, property_pairs};
use crate::enqueue::{Enqueue, host_queue};
use crate::handle::{borrow, handle_of, publish, release, retain};
use crate::info::Reply;
use crate::kernel::{set_argument, set_exec_info};

entry!(
    unsafe fn clCreateCommandBufferKHR(
        count: u32,
        queues: *const cl_command_queue,
        properties: *const u64,
    ) -> Result<cl_command_buffer_khr> {
        // SAFETY: the lists are null or valid, and the handle null or live.
        let (queue, properties) = unsafe {
            (host_queue(only(nonempty_list(queues, count)?)?)?, property_list(properties))
        };
        let pairs = property_pairs(properties, CL_INVALID_VALUE)?;
        CommandBuffer::new(&queue, properties, pairs).map(publish)
    }

    unsafe fn clRetainCommandBufferKHR(buffer: cl_command_buffer_khr) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<CommandBuffer>(buffer) }
    }

    unsafe fn clReleaseCommandBufferKHR(buffer: cl_command_buffer_khr) -> Result<()> {
        // SAFETY: the handle is null or live.
        if let Some(buffer) = unsafe { release::<CommandBuffer>(buffer) }? {
            buffer.queue.watch_if_released();
        }
        Ok(())
    }

    unsafe fn clFinalizeCommandBufferKHR(buffer: cl_command_buffer_khr) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { borrow::<CommandBuffer>(buffer) }?.finalize()
    }

    unsafe fn clEnqueueCommandBufferKHR(
        length: u32,
        queues: *mut cl_command_queue,
        buffer: cl_command_buffer_khr,
        count: u32,
        waits: *const cl_event,
        event: *mut cl_event,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let buffer = borrow::<CommandBuffer>(buffer)?;
            let queue = match list(queues, length, CL_INVALID_VALUE)? {
                [] => handle_of(&*buffer.queue),
                queues => only(queues)?,
            };
            Enqueue::decode(queue, count, waits, event)?.command(|queue| buffer.command(queue))
        }
    }

    unsafe fn clGetCommandBufferInfoKHR(
        buffer: cl_command_buffer_khr,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (buffer, reply) =
            unsafe { (borrow::<CommandBuffer>(buffer)?, Reply::new(room, value, size)) };
        match query {
            CL_COMMAND_BUFFER_QUEUES_KHR => reply.handle(&*buffer.queue),
            CL_COMMAND_BUFFER_NUM_QUEUES_KHR => reply.value::<u32>(1),
            CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => reply.reference_count(&**buffer),
            CL_COMMAND_BUFFER_STATE_KHR => reply.value::<u32>(buffer.state()),
            CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => reply.list(&buffer.properties),
            CL_COMMAND_BUFFER_CONTEXT_KHR => reply.handle(&*buffer.queue.context),
            _ => reply.unknown(query),
        }
    }

    unsafe fn clUpdateMutableCommandsKHR(
        buffer: cl_command_buffer_khr,
        count: u32,
        kinds: *const u32,
        configs: *const *const cl_mutable_dispatch_config_khr,
    ) -> Result<()> {
        // SAFETY: handles are null or live, and pointers null or valid.
        unsafe {
            let buffer = borrow::<CommandBuffer>(buffer)?;
            buffer.check_updatable()?;
            let kinds = list(kinds, count, CL_INVALID_VALUE)?;
            let mut changes = BTreeMap::new();
            for (&kind, config) in kinds.iter().zip(list(configs, count, CL_INVALID_VALUE)?) {
                let config = config
                    .as_ref()
                    .filter(|_| kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR);
                let config = config
                    .ok_or_else(|| error!(CL_INVALID_VALUE, "a change is null or unknown"))?;
                let dispatch = borrow::<Dispatch>(config.command)?;
                buffer.check_own(&dispatch)?;
                let current = || (Arc::clone(&dispatch), dispatch.setup().clone());
                change(
                    &dispatch,
                    &mut changes.entry(config.command).or_insert_with(current).1,
                    config,
                )?;
            }
            buffer.update(changes.into_values().collect())
        }
    }

    unsafe fn clGetMutableCommandInfoKHR(
        command: cl_mutable_command_khr,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (dispatch, reply) =
            unsafe { (borrow::<Dispatch>(command)?, Reply::new(room, value, size)) };
        let Some(buffer) = dispatch.buffer.upgrade() else {
            bail!(CL_INVALID_MUTABLE_COMMAND_KHR, "its command buffer has been released")
        };
        let range = dispatch.setup().range;
        let used = ..range.dimensions as usize;
        match query {
            CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => reply.handle(&*buffer.queue),
            CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => reply.handle(&*buffer),
            CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => reply.value::<u32>(CL_COMMAND_NDRANGE_KERNEL),
            CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => reply.list(&dispatch.properties),
            CL_MUTABLE_DISPATCH_KERNEL_KHR => reply.handle(&*dispatch.kernel),
            CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => reply.value::<u32>(range.dimensions),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => reply.list(&range.offset[used]),
            CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => reply.list(&range.global[used]),
            CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => {
                reply.list(&range.local.unwrap_or_default()[used])
            }
            _ => reply.unknown(query),
        }
    }
);

fn only(queues: &[cl_command_queue]) -> Result<cl_command_queue> {
    ensure!(queues.len() == 1, CL_INVALID_VALUE, "a command buffer has one queue");
    Ok(queues[0])
}

/// # Safety
/// The pointers in `config` are null or valid.
unsafe fn change(
    dispatch: &Dispatch,
    setup: &mut Setup,
    config: &cl_mutable_dispatch_config_khr,
) -> Result<()> {
    let (kernel, Setup { arguments, range }) = (&dispatch.kernel, setup);
    let allowed = [
        (CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR, config.global_work_offset.is_null()),
        (CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR, config.global_work_size.is_null()),
        (CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR, config.local_work_size.is_null()),
        (CL_MUTABLE_DISPATCH_ARGUMENTS_KHR, config.num_args == 0 && config.num_svm_args == 0),
        (CL_MUTABLE_DISPATCH_EXEC_INFO_KHR, config.num_exec_infos == 0),
    ]
    .iter()
    .all(|&(field, unchanged)| unchanged || dispatch.updatable & field != 0);
    ensure!(allowed, CL_INVALID_OPERATION, "the launch was recorded without leave to change this");
    let dimensions = range.dimensions;
    let same_shape = [0, dimensions].contains(&config.work_dim);
    ensure!(same_shape, CL_INVALID_OPERATION, "the launch has {dimensions} dimensions");
    // SAFETY: the caller's promise.
    unsafe {
        for arg in list(config.arg_list, config.num_args, CL_INVALID_VALUE)? {
            set_argument(kernel, arguments, arg.arg_index, arg.arg_size, arg.arg_value)?;
        }
        for arg in list(config.arg_svm_list, config.num_svm_args, CL_INVALID_VALUE)? {
            arguments.slot(kernel, arg.arg_index)?.set_pointer(arg.arg_value as u64)?;
        }
        for info in list(config.exec_info_list, config.num_exec_infos, CL_INVALID_VALUE)? {
            let (name, size) = (info.param_name, info.param_value_size);
            set_exec_info(kernel, arguments, name, size, bytes(info.param_value, size))?;
        }
        range.offset = sizes(dimensions, config.global_work_offset, 0).unwrap_or(range.offset);
        range.global = sizes(dimensions, config.global_work_size, 1).unwrap_or(range.global);
        range.local = sizes(dimensions, config.local_work_size, 1).or(range.local);
    }
    Ok(())
}
