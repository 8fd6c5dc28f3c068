//! Buffers, and what all memory objects share.

use std::ffi::c_void;

use ferrule_runtime::cl::*;
use ferrule_runtime::context::Context;
use ferrule_runtime::ensure;
use ferrule_runtime::memory::Memory;

use crate::context::{DestructorFn, destructor};
use crate::decode::{property_list, property_pairs};
use crate::handle::{borrow, publish, release, retain};
use crate::info::Reply;

entry!(
    unsafe fn clCreateBuffer(
        context: cl_context,
        flags: u64,
        size: usize,
        host: *mut c_void,
    ) -> Result<cl_mem> {
        // SAFETY: the handle is null or live, and `host` null or `size` bytes long.
        unsafe { Memory::buffer(&*borrow::<Context>(context)?, Vec::new(), flags, size, host) }
            .map(publish)
    }

    unsafe fn clCreateBufferWithProperties(
        context: cl_context,
        properties: *const u64,
        flags: u64,
        size: usize,
        host: *mut c_void,
    ) -> Result<cl_mem> {
        // SAFETY: as for `clCreateBuffer`, and the list is null or ended.
        let (context, properties) =
            unsafe { (borrow::<Context>(context)?, property_list(properties)) };
        for &[name, value] in property_pairs(properties, CL_INVALID_PROPERTY)? {
            let known = name == CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT && value <= 1;
            ensure!(known, CL_INVALID_PROPERTY, "{name:#x} = {value} is not a buffer property");
        }
        // SAFETY: as for `clCreateBuffer`.
        unsafe { Memory::buffer(&context, properties.to_vec(), flags, size, host) }.map(publish)
    }

    unsafe fn clCreateSubBuffer(
        buffer: cl_mem,
        flags: u64,
        kind: u32,
        region: *const c_void,
    ) -> Result<cl_mem> {
        // SAFETY: the handle is null or live.
        let buffer = unsafe { borrow::<Memory>(buffer) }?;
        let is_region = kind == CL_BUFFER_CREATE_TYPE_REGION && !region.is_null();
        ensure!(is_region, CL_INVALID_VALUE, "a sub-buffer is made from a region");
        // SAFETY: this kind comes with a region.
        let region = unsafe { region.cast::<cl_buffer_region>().read_unaligned() };
        buffer.sub_buffer(flags, region).map(publish)
    }

    unsafe fn clRetainMemObject(memory: cl_mem) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe { retain::<Memory>(memory) }
    }

    unsafe fn clReleaseMemObject(memory: cl_mem) -> Result<()> {
        // SAFETY: the handle is null or live.
        if let Some(memory) = unsafe { release::<Memory>(memory) }? {
            memory.released();
        }
        Ok(())
    }

    unsafe fn clSetMemObjectDestructorCallback(
        handle: cl_mem,
        callback: Option<DestructorFn<cl_mem>>,
        user_data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the callback takes these arguments.
        unsafe {
            borrow::<Memory>(handle)?.destructors.push(destructor(handle, callback, user_data)?);
        }
        Ok(())
    }

    unsafe fn clGetMemObjectInfo(
        memory: cl_mem,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (memory, reply) = unsafe { (borrow::<Memory>(memory)?, Reply::new(room, value, size)) };
        match query {
            CL_MEM_TYPE => reply.value::<u32>(memory.kind()),
            CL_MEM_FLAGS => reply.value::<u64>(memory.flags),
            CL_MEM_SIZE => reply.value::<usize>(memory.size),
            CL_MEM_HOST_PTR => reply.value::<u64>(memory.given_host_address().unwrap_or(0)),
            CL_MEM_MAP_COUNT => reply.value::<u32>(memory.mappings.count()),
            CL_MEM_REFERENCE_COUNT => reply.reference_count(&**memory),
            CL_MEM_CONTEXT => reply.handle(&*memory.context),
            CL_MEM_ASSOCIATED_MEMOBJECT => reply.optional_handle(memory.parent.as_deref()),
            CL_MEM_OFFSET => reply.value::<usize>(memory.offset()),
            CL_MEM_USES_SVM_POINTER => reply.flag(memory.uses_svm_pointer()),
            CL_MEM_PROPERTIES => reply.list(&memory.properties),
            CL_MEM_DEVICE_ADDRESS_EXT => reply.list(&memory.device_addresses()?),
            _ => reply.unknown(query),
        }
    }
);
