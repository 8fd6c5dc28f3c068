//! Creating programs, and asking about them.

use std::ffi::{CStr, c_char, c_void};

use ferrule_binary::program::ModuleKind;
use ferrule_runtime::cl::*;
use ferrule_runtime::context::Context;
use ferrule_runtime::platform::LogicalDevice;
use ferrule_runtime::program::{Origin, Product, Program};
use ferrule_runtime::{Result, bail, ensure};

use crate::context::DestructorFn;
use crate::decode::{Out, bytes, nonempty_list};
use crate::handle::{borrow, borrow_all, publish, release, retain};
use crate::info::Reply;

entry!(
    unsafe fn clCreateProgramWithSource(
        context: cl_context,
        count: u32,
        strings: *const *const c_char,
        lengths: *const usize,
    ) -> Result<cl_program> {
        // SAFETY: the handle is null or live, and `strings` is null or has `count` entries.
        let (context, strings) =
            unsafe { (borrow::<Context>(context)?, nonempty_list(strings, count)?) };
        let mut source = Vec::new();
        for (index, &string) in strings.iter().enumerate() {
            ensure!(!string.is_null(), CL_INVALID_VALUE, "string {index} is null");
            // SAFETY: `lengths` is null or as long as `strings`; a string without one ends with 0.
            source.extend_from_slice(unsafe {
                match if lengths.is_null() { 0 } else { *lengths.add(index) } {
                    0 => CStr::from_ptr(string).to_bytes(),
                    length => std::slice::from_raw_parts(string.cast(), length),
                }
            });
        }
        Ok(publish(Program::from_source(&context, source)))
    }

    unsafe fn clCreateProgramWithIL(
        context: cl_context,
        il: *const c_void,
        length: usize,
    ) -> Result<cl_program> {
        // SAFETY: the handle is null or live, and `il` is null or has `length` bytes.
        let (context, il) = unsafe { (borrow::<Context>(context)?, bytes(il, length)) };
        Ok(publish(Program::from_spirv(&context, il.unwrap_or_default())?))
    }

    unsafe fn clCreateProgramWithBinary(
        context: cl_context,
        count: u32,
        devices: *const cl_device_id,
        lengths: *const usize,
        binaries: *const *const u8,
        statuses: *mut i32,
    ) -> Result<cl_program> {
        // SAFETY: the handles are null or live, and the lists are null or have `count` entries.
        let (context, devices, lengths, binaries) = unsafe {
            let context = borrow::<Context>(context)?;
            let devices = borrow_all::<LogicalDevice>(nonempty_list(devices, count)?)?;
            (context, devices, nonempty_list(lengths, count)?, nonempty_list(binaries, count)?)
        };
        let members = devices.iter().map(|device| context.member(device));
        let members = members.collect::<Result<Vec<_>>>()?;
        let mut products = Vec::new();
        for (index, (&binary, &length)) in binaries.iter().zip(lengths).enumerate() {
            // SAFETY: each binary is null or has its length.
            products.push(load(unsafe { bytes(binary.cast(), length) }));
            if !statuses.is_null() {
                // SAFETY: `statuses` has `count` entries.
                unsafe { Out::new(statuses.add(index)) }.fill(crate::entry::code(&products[index]));
            }
        }
        let products = products.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(publish(Program::from_binaries(&context, members.into_iter().zip(products).collect())))
    }

    unsafe fn clCreateProgramWithBuiltInKernels(
        context: cl_context,
        count: u32,
        devices: *const cl_device_id,
        _names: *const c_char,
    ) -> Result<cl_program> {
        // SAFETY: the handles are null or live, and the list is null or has `count` entries.
        let (context, devices) = unsafe {
            (
                borrow::<Context>(context)?,
                borrow_all::<LogicalDevice>(nonempty_list(devices, count)?)?,
            )
        };
        devices.iter().try_for_each(|device| context.member(device).map(drop))?;
        bail!(CL_INVALID_VALUE, "no device has built-in kernels")
    }

    unsafe fn clRetainProgram(program: cl_program) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Program>(program) }
    }

    unsafe fn clReleaseProgram(program: cl_program) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { release::<Program>(program) }.map(drop)
    }

    unsafe fn clSetProgramReleaseCallback(
        program: cl_program,
        _callback: Option<DestructorFn<cl_program>>,
        _user_data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { borrow::<Program>(program) }?;
        bail!(CL_INVALID_OPERATION, "no device runs destructors of program-scope variables")
    }

    unsafe fn clSetProgramSpecializationConstant(
        program: cl_program,
        id: u32,
        size: usize,
        value: *const c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and `value` is null or has `size` bytes.
        unsafe { borrow::<Program>(program)?.set_spec_constant(id, bytes(value, size)) }
    }

    unsafe fn clGetProgramInfo(
        program: cl_program,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (program, reply) =
            unsafe { (borrow::<Program>(program)?, Reply::new(room, value, size)) };
        match (query, &program.origin) {
            (CL_PROGRAM_REFERENCE_COUNT, _) => reply.reference_count(&**program),
            (CL_PROGRAM_CONTEXT, _) => reply.handle(&*program.context),
            (CL_PROGRAM_NUM_DEVICES, _) => reply.value(program.members().len() as u32),
            (CL_PROGRAM_DEVICES, _) => reply.handles(program.members().map(|m| &*m.device)),
            (CL_PROGRAM_SOURCE, Origin::Source(source)) => reply.text(source),
            (CL_PROGRAM_SOURCE, _) => reply.text(""),
            (CL_PROGRAM_IL, Origin::Spirv(il, _)) => reply.list(il),
            (CL_PROGRAM_IL, _) => reply.list::<u8>(&[]),
            (CL_PROGRAM_BINARY_SIZES, _) => {
                reply.list(&program.binaries().iter().map(|b| b.len()).collect::<Vec<_>>())
            }
            // SAFETY: for this query `value` holds a pointer for each device.
            (CL_PROGRAM_BINARIES, _) => unsafe {
                copy_binaries(&program, room, value.cast(), size)
            },
            (CL_PROGRAM_NUM_KERNELS, _) => {
                reply.value(program.executable()?.module().named_kernels().count())
            }
            (CL_PROGRAM_KERNEL_NAMES, _) => {
                let executable = program.executable()?;
                let names = executable.module().named_kernels().map(|kernel| kernel.name.as_str());
                reply.text(names.collect::<Vec<_>>().join(";"))
            }
            (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => {
                program.executable().and_then(|_| reply.flag(false))
            }
            _ => reply.unknown(query),
        }
    }

    unsafe fn clGetProgramBuildInfo(
        program: cl_program,
        device: cl_device_id,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handles are null or live, and the outputs are null or writable.
        let (program, device, reply) = unsafe {
            (
                borrow::<Program>(program)?,
                borrow::<LogicalDevice>(device)?,
                Reply::new(room, value, size),
            )
        };
        let build = program.build_for(&device)?;
        match query {
            CL_PROGRAM_BUILD_STATUS => reply.value::<i32>(build.status),
            CL_PROGRAM_BUILD_OPTIONS => reply.text(build.options),
            CL_PROGRAM_BUILD_LOG => reply.text(build.log),
            CL_PROGRAM_BINARY_TYPE => reply.value::<u32>(match build.product.map(|p| p.kind()) {
                None => CL_PROGRAM_BINARY_TYPE_NONE,
                Some(ModuleKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                Some(ModuleKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
                Some(ModuleKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
            }),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                let size = build.installed().map(|built| built.executable.module().globals.size);
                reply.value(size.unwrap_or(0) as usize)
            }
            _ => reply.unknown(query),
        }
    }
);

fn load(binary: Option<&[u8]>) -> Result<Product> {
    match binary {
        None | Some([]) => bail!(CL_INVALID_VALUE, "a binary is null or empty"),
        Some(binary) => Product::load(binary),
    }
}

/// # Safety
/// `targets` is null or spans `room` bytes of pointers, each null or with room for its binary, and
/// `size` is null or writable.
unsafe fn copy_binaries(
    program: &Program,
    room: usize,
    targets: *const *mut u8,
    size: *mut usize,
) -> Result<()> {
    let needed = program.members().len() * size_of::<*mut u8>();
    if !targets.is_null() {
        ensure!(room >= needed, CL_INVALID_VALUE, "the reply needs {needed} bytes and has {room}");
        for (index, binary) in program.binaries().iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                let target = targets.add(index).read_unaligned();
                if !target.is_null() {
                    target.copy_from_nonoverlapping(binary.as_ptr(), binary.len());
                }
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { Out::new(size) }.fill(needed);
    Ok(())
}
