//! Asking about kernels.

use std::ffi::c_void;

use ferrule_binary::program::{Access, ArgInfo, ArgKind};
use ferrule_runtime::cl::*;
use ferrule_runtime::kernel::Kernel;
use ferrule_runtime::platform::LogicalDevice;
use ferrule_runtime::program::{LoadedKernel, Origin};
use ferrule_runtime::{Result, bail, ensure};

use crate::decode::bytes;
use crate::handle::{borrow, borrow_optional};
use crate::info::Reply;

entry!(
    unsafe fn clGetKernelInfo(
        kernel: cl_kernel,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (kernel, reply) = unsafe { (borrow::<Kernel>(kernel)?, Reply::new(room, value, size)) };
        match query {
            CL_KERNEL_FUNCTION_NAME => reply.text(&kernel.info().name),
            CL_KERNEL_NUM_ARGS => reply.value(kernel.info().args.len() as u32),
            CL_KERNEL_REFERENCE_COUNT => reply.reference_count(&**kernel),
            CL_KERNEL_CONTEXT => reply.handle(&**kernel.context()),
            CL_KERNEL_PROGRAM => reply.handle(&**kernel.program()),
            CL_KERNEL_ATTRIBUTES => match kernel.program().origin {
                Origin::Source(_) | Origin::Link => reply.text(&kernel.info().attributes),
                Origin::Spirv(..) | Origin::Binaries(_) => reply.text(""),
            },
            _ => reply.unknown(query),
        }
    }

    unsafe fn clGetKernelArgInfo(
        kernel: cl_kernel,
        index: u32,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (kernel, reply) = unsafe { (borrow::<Kernel>(kernel)?, Reply::new(room, value, size)) };
        describe_argument(kernel.argument_info(index)?, query, reply)
    }

    unsafe fn clGetKernelWorkGroupInfo(
        kernel: cl_kernel,
        device: cl_device_id,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handles are null or live, and the outputs are null or writable.
        let (kernel, reply) = unsafe { (borrow::<Kernel>(kernel)?, Reply::new(room, value, size)) };
        // SAFETY: as above.
        let loaded = unsafe { loaded_on(&kernel, device) }?;
        let info = loaded.info();
        match query {
            CL_KERNEL_WORK_GROUP_SIZE => reply.value(max_group_size(loaded)?),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
                reply.value(info.required_local_size.unwrap_or_default().map(|size| size as usize))
            }
            CL_KERNEL_LOCAL_MEM_SIZE => reply.value::<u64>(
                info.static_local_bytes.saturating_add(kernel.arguments().local_bytes()),
            ),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                reply.value(loaded.kernel.limits()?.preferred_multiple as usize)
            }
            CL_KERNEL_PRIVATE_MEM_SIZE => reply.value::<u64>(info.private_bytes),
            // Spills share the memory of private variables.
            CL_KERNEL_SPILL_MEM_SIZE_INTEL => reply.value(0u64),
            _ => reply.unknown(query),
        }
    }

    unsafe fn clGetKernelSubGroupInfo(
        kernel: cl_kernel,
        device: cl_device_id,
        query: u32,
        input_size: usize,
        input: *const c_void,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: handles are null or live, `input` null or of its size, outputs null or writable.
        unsafe {
            let kernel = borrow::<Kernel>(kernel)?;
            let (loaded, input) = (loaded_on(&kernel, device)?, bytes(input, input_size));
            let dimensions = if value.is_null() { 3 } else { room / size_of::<usize>() };
            describe_sub_groups(loaded, query, input, dimensions, Reply::new(room, value, size))
        }
    }
);

unsafe fn loaded_on(kernel: &Kernel, device: cl_device_id) -> Result<&LoadedKernel> {
    // SAFETY: the caller passes a null or live handle.
    let device = unsafe { borrow_optional::<LogicalDevice>(device) }?;
    let member = kernel.member(device.as_ref().map(|device| &***device))?;
    match kernel.loaded(member) {
        Err(error) if error.code() == CL_INVALID_PROGRAM_EXECUTABLE => {
            bail!(CL_INVALID_DEVICE, "the kernel was not built for the device")
        }
        loaded => Ok(loaded?),
    }
}

fn max_group_size(loaded: &LoadedKernel) -> Result<usize> {
    let limit = loaded.kernel.limits()?.max_group_size;
    let required = loaded.info().required_local_size;
    Ok(required.map_or(limit, |size| size.into_iter().fold(1, u32::saturating_mul).min(limit))
        as usize)
}

fn describe_argument(arg: &ArgInfo, query: u32, reply: Reply) -> Result<()> {
    match query {
        CL_KERNEL_ARG_NAME => reply.text(&arg.name),
        CL_KERNEL_ARG_TYPE_NAME => reply.text(&arg.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => reply.value::<u32>(match arg.kind {
            ArgKind::Global | ArgKind::Image(..) | ArgKind::Pipe(_) => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            ArgKind::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgKind::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
            ArgKind::Value | ArgKind::Sampler | ArgKind::Queue => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => reply.value::<u32>(match arg.kind {
            ArgKind::Image(_, access) | ArgKind::Pipe(access) => match access {
                Access::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY,
                Access::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
                Access::ReadWrite => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            },
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => reply.value::<u64>(
            (u64::from(arg.is_const) * CL_KERNEL_ARG_TYPE_CONST)
                | (u64::from(arg.is_restrict) * CL_KERNEL_ARG_TYPE_RESTRICT)
                | (u64::from(arg.is_volatile) * CL_KERNEL_ARG_TYPE_VOLATILE)
                | (u64::from(matches!(arg.kind, ArgKind::Pipe(_))) * CL_KERNEL_ARG_TYPE_PIPE),
        ),
        _ => reply.unknown(query),
    }
}

/// `dimensions` is how many sizes the reply has room for.
fn describe_sub_groups(
    loaded: &LoadedKernel,
    query: u32,
    input: Option<&[u8]>,
    dimensions: usize,
    reply: Reply,
) -> Result<()> {
    let (width, largest) =
        (loaded.kernel.limits()?.sub_group_size as usize, max_group_size(loaded)?);
    let product_of_at_most = |count: usize| {
        let (sizes, rest) = input.unwrap_or_default().as_chunks();
        let is_valid = rest.is_empty() && (1..=count).contains(&sizes.len());
        ensure!(is_valid, CL_INVALID_VALUE, "the query's input is null or has the wrong size");
        Ok(sizes.iter().map(|size| usize::from_ne_bytes(*size)).fold(1, usize::saturating_mul))
    };
    match query {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
            product_of_at_most(3).and_then(|_| reply.value(width))
        }
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => {
            reply.value(product_of_at_most(3)?.div_ceil(width))
        }
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let items = product_of_at_most(1)?.saturating_mul(width);
            let wanted = [items, 1, 1];
            let required = loaded.info().required_local_size.map(|size| size.map(|n| n as usize));
            let fits = (1..=largest).contains(&items) && required.is_none_or(|size| size == wanted);
            reply.list(&(if fits { wanted } else { [0; 3] })[..dimensions.clamp(1, 3)])
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => reply.value(largest.div_ceil(width)),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => {
            reply.value(loaded.info().required_sub_group_count.unwrap_or(0) as usize)
        }
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
            reply.value(loaded.info().required_sub_group_size.unwrap_or(0) as usize)
        }
        _ => reply.unknown(query),
    }
}
