//! Pipes. The host only makes them; the compiler's `builtins/pipe.cl` has their logic.

use std::sync::Arc;

use ferrule_binary::abi::{PipeEnd, PipeHeader};

use super::{Form, Layout, Memory, Store, flags};
use crate::cl::*;
use crate::context::Context;
use crate::{Result, bail, ensure};

pub mod limits {
    pub const ARGUMENTS: u32 = 128;
    pub const PACKET_SIZE: u32 = 64 << 10;
    /// A reservation takes no room, so only the pipe's packets limit their number.
    pub const RESERVATIONS: u32 = 1024;
}

#[derive(Clone, Copy, Debug)]
pub struct Pipe {
    pub packet_size: u32,
    pub capacity: u32,
}

impl Memory {
    pub fn new_pipe(context: &Arc<Context>, flags: u64, pipe: Pipe) -> Result<Arc<Self>> {
        let (flags, Pipe { packet_size, capacity }) = (flags::check_pipe(flags)?, pipe);
        ensure!(
            (1..=limits::PACKET_SIZE).contains(&packet_size) && capacity > 0,
            CL_INVALID_PIPE_SIZE,
            "a pipe has at least one packet, of 1 to {} bytes",
            limits::PACKET_SIZE
        );
        let size = size_of::<PipeHeader>() + packet_size as usize * capacity as usize;
        let most = context.max_allocation();
        ensure!(
            size as u64 <= most,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "the pipe has {size} of at most {most} bytes"
        );

        let writing = PipeEnd { available: capacity.into(), ..PipeEnd::default() };
        let header = PipeHeader { writing, packet_size, capacity, ..PipeHeader::default() };
        let (address, start) = (&raw const header as u64, Layout::linear(0, size_of_val(&header)));
        // SAFETY: the header is copied during the call, to the start of the store.
        let store =
            unsafe { Store::new(context, CL_MEM_COPY_HOST_PTR, size, address, start, start) }?;
        Ok(Arc::new(Self {
            form: Form::Pipe(pipe),
            ..Self::view(context, store, size, flags, Vec::new())
        }))
    }

    pub fn check_pipe(&self) -> Result<Pipe> {
        let Form::Pipe(pipe) = self.form else {
            bail!(CL_INVALID_MEM_OBJECT, "this is not a pipe")
        };
        Ok(pipe)
    }
}
