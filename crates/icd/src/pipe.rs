//! Pipes.

use std::ffi::c_void;

use ferrule_runtime::cl::*;
use ferrule_runtime::context::Context;
use ferrule_runtime::ensure;
use ferrule_runtime::memory::{Memory, Pipe};

use crate::handle::{borrow, publish};
use crate::info::Reply;

entry!(
    unsafe fn clCreatePipe(
        context: cl_context,
        flags: u64,
        packet_size: u32,
        capacity: u32,
        properties: *const isize,
    ) -> Result<cl_mem> {
        // SAFETY: the handle is null or live.
        let context = unsafe { borrow::<Context>(context) }?;
        let has_pipes =
            context.members().iter().any(|it| it.device.capabilities().has("__opencl_c_pipes"));
        ensure!(has_pipes, CL_INVALID_OPERATION, "no device of the context has pipes");
        ensure!(properties.is_null(), CL_INVALID_VALUE, "pipes have no properties");
        Memory::new_pipe(&context, flags, Pipe { packet_size, capacity }).map(publish)
    }

    unsafe fn clGetPipeInfo(
        pipe: cl_mem,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (memory, reply) = unsafe { (borrow::<Memory>(pipe)?, Reply::new(room, value, size)) };
        let pipe = memory.check_pipe()?;
        match query {
            CL_PIPE_PACKET_SIZE => reply.value::<u32>(pipe.packet_size),
            CL_PIPE_MAX_PACKETS => reply.value::<u32>(pipe.capacity),
            CL_PIPE_PROPERTIES => reply.list::<isize>(&[]),
            _ => reply.unknown(query),
        }
    }
);
