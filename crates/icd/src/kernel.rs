//! Creating kernels and setting their arguments.

use std::ffi::{c_char, c_void};

use ferrule_binary::program::ArgKind;
use ferrule_runtime::cl::*;
use ferrule_runtime::kernel::{Arguments, Kernel};
use ferrule_runtime::memory::Memory;
use ferrule_runtime::program::Program;
use ferrule_runtime::queue::Queue;
use ferrule_runtime::sampler::Sampler;
use ferrule_runtime::{Result, bail, ensure};

use crate::decode::{Out, bytes, text};
use crate::handle::{borrow, publish, release, retain};

entry!(
    unsafe fn clCreateKernel(program: cl_program, name: *const c_char) -> Result<cl_kernel> {
        // SAFETY: the handle is null or live, and the name null or text.
        let (program, name) = unsafe { (borrow::<Program>(program)?, text(name)) };
        let Some(name) = name else { bail!(CL_INVALID_VALUE, "the name is null") };
        Ok(publish(Kernel::new(&program, name)?))
    }

    unsafe fn clCreateKernelsInProgram(
        program: cl_program,
        room: u32,
        handles: *mut cl_kernel,
        count: *mut u32,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and `count` null or writable.
        let (program, count) = unsafe { (borrow::<Program>(program)?, Out::new(count)) };
        let kernels = Kernel::all_in(&program)?;
        let found = kernels.len() as u32;
        if !handles.is_null() {
            ensure!(room >= found, CL_INVALID_VALUE, "the program has {found} kernels");
            for (index, kernel) in kernels.into_iter().enumerate() {
                // SAFETY: `handles` has `room` entries.
                unsafe { Out::new(handles.add(index)) }.fill(publish(kernel));
            }
        }
        count.fill(found);
        Ok(())
    }

    unsafe fn clCloneKernel(kernel: cl_kernel) -> Result<cl_kernel> {
        // SAFETY: the handle is null or live.
        Ok(publish(unsafe { borrow::<Kernel>(kernel) }?.duplicate()?))
    }

    unsafe fn clRetainKernel(kernel: cl_kernel) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Kernel>(kernel) }
    }

    unsafe fn clReleaseKernel(kernel: cl_kernel) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { release::<Kernel>(kernel) }.map(drop)
    }

    unsafe fn clSetKernelArg(
        kernel: cl_kernel,
        index: u32,
        size: usize,
        value: *const c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and `value` is as the argument's kind needs it.
        unsafe {
            let kernel = borrow::<Kernel>(kernel)?;
            set_argument(&kernel, &mut kernel.arguments(), index, size, value)
        }
    }

    unsafe fn clSetKernelArgSVMPointer(
        kernel: cl_kernel,
        index: u32,
        pointer: *const c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { set_pointer(kernel, index, pointer as u64) }
    }

    unsafe fn clSetKernelArgMemPointerINTEL(
        kernel: cl_kernel,
        index: u32,
        pointer: *const c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { set_pointer(kernel, index, pointer as u64) }
    }

    unsafe fn clSetKernelArgDevicePointerEXT(
        kernel: cl_kernel,
        index: u32,
        address: u64,
    ) -> Result<()> {
        // SAFETY: the handle is null or live.
        let set = unsafe { set_pointer(kernel, index, address) };
        // This extension blames the index for an argument that is no pointer.
        set.map_err(|error| error.recoded(CL_INVALID_ARG_VALUE, CL_INVALID_ARG_INDEX))
    }

    unsafe fn clSetKernelExecInfo(
        kernel: cl_kernel,
        name: u32,
        size: usize,
        value: *const c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and `value` null or `size` bytes long.
        let (kernel, value) = unsafe { (borrow::<Kernel>(kernel)?, bytes(value, size)) };
        set_exec_info(&kernel, &mut kernel.arguments(), name, size, value)
    }
);

/// Decodes the arguments of `clSetKernelArg` into a set of `kernel`'s arguments.
///
/// # Safety
/// `value` is null or has `size` bytes, and a handle there is null or live.
#[inline]
pub(crate) unsafe fn set_argument(
    kernel: &Kernel,
    arguments: &mut Arguments,
    index: u32,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    let slot = arguments.slot(kernel, index)?;
    let (name, kind) = (&slot.info.name, slot.info.kind);
    if kind == ArgKind::Local {
        ensure!(value.is_null(), CL_INVALID_ARG_VALUE, "'{name}' is local, so it takes no value");
        return slot.set_local(size as u64);
    }
    let wanted = if kind == ArgKind::Value { slot.info.size as usize } else { size_of::<cl_mem>() };
    ensure!(size == wanted, CL_INVALID_ARG_SIZE, "'{name}' has {wanted} bytes, not {size}");
    // SAFETY: the caller's promise.
    let value = unsafe { bytes(value, size) };
    let handle =
        value.and_then(<[u8]>::first_chunk).map_or(0, |bytes| usize::from_ne_bytes(*bytes));
    match (kind, value) {
        (ArgKind::Value, Some(value)) => {
            slot.set_value(value);
            Ok(())
        }
        (ArgKind::Value, None) => bail!(CL_INVALID_ARG_VALUE, "the value for '{name}' is null"),
        (ArgKind::Global | ArgKind::Constant, _) if handle == 0 => slot.set_pointer(0),
        // SAFETY: the caller's promise.
        (ArgKind::Sampler, _) => slot.set_sampler(&*unsafe { borrow::<Sampler>(handle as _) }?),
        (ArgKind::Queue, _) => {
            // SAFETY: the caller's promise.
            let queue = unsafe { borrow::<Queue>(handle as _) };
            slot.set_queue(&*queue.map_err(|error| {
                error.recoded(CL_INVALID_COMMAND_QUEUE, CL_INVALID_DEVICE_QUEUE)
            })?)
        }
        // SAFETY: the caller's promise.
        _ => slot.set_memory(&*unsafe { borrow::<Memory>(handle as _) }?),
    }
}

unsafe fn set_pointer(kernel: cl_kernel, index: u32, address: u64) -> Result<()> {
    // SAFETY: the caller passes a null or live handle.
    let kernel = unsafe { borrow::<Kernel>(kernel) }?;
    kernel.arguments().slot(&kernel, index)?.set_pointer(address)
}

/// Shared allocations are always reachable, so their lists only say that the kernel uses some.
pub(crate) fn set_exec_info(
    kernel: &Kernel,
    arguments: &mut Arguments,
    name: u32,
    size: usize,
    value: Option<&[u8]>,
) -> Result<()> {
    ensure!(value.is_some() || size == 0, CL_INVALID_VALUE, "the value is null");
    let is_set = value.unwrap_or_default().iter().any(|&byte| byte != 0);
    let has_right_size = match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS
        | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL
        | CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => size.is_multiple_of(size_of::<u64>()),
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
        | CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL
        | CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => size == size_of::<cl_bool>(),
        _ => bail!(CL_INVALID_VALUE, "{name:#x} is no execution setting"),
    };
    ensure!(has_right_size, CL_INVALID_VALUE, "the setting cannot have {size} bytes");
    if name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM && is_set {
        let is_reachable =
            kernel.context().members().iter().any(|member| member.device.uses_host_memory());
        ensure!(is_reachable, CL_INVALID_OPERATION, "no device reaches all of the host's memory");
    }
    if name == CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT {
        let addresses = value.unwrap_or_default().as_chunks().0.iter();
        arguments.device_pointers = addresses.copied().map(u64::from_ne_bytes).collect();
    }
    arguments.indirect |= is_set;
    Ok(())
}
