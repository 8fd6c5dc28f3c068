//! The worker's side: runs jobs on the one driver that the ICD loader offers it.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result, ensure};
use ferrule_client::sys::*;
use ferrule_client::{Context, Device, Kernel, Kind, Local, Queue, call};
use ferrule_ult::MockClock;
use ferrule_ult::gpu::libcuda::{Card, MockCuda};
use nix::sys::resource::{Resource, setrlimit};
use serde_bytes::ByteBuf;

use super::Abilities;
use super::memory::Memory;
use super::protocol::{self, Outcome, Request};
use crate::language::Scalar;
use crate::language::print::KERNEL_NAME;
use crate::setup::{Address, Argument, Data, Launch, Setup, Storage};
use crate::verdict::{Failure, Fault};

const CUDA_VERSION: i32 = 13000;

/// Serves the socket that is the standard input, until it closes.
pub fn serve(kind: Kind, is_mock: bool) -> Result<()> {
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mock = is_mock.then(|| MockCuda::new(CUDA_VERSION, &[Card::H100], &MockClock::new()));
    let device = Device::first(kind)?;
    ensure!(mock.is_none_or(|mock| mock.is_started()), "the driver has not used the mock libcuda");
    let context = Context::new(device)?;
    let queue = context.queue(0)?;
    while let Ok(request) = protocol::receive(&socket) {
        match request {
            Request::Describe => protocol::send(&socket, &Abilities::ask(&context)?)?,
            Request::Run { source, options, setup } => {
                let failure = |fault| move |error| Failure::new(fault, format!("{error:#}"));
                let outcome = context
                    .build(&source, &options)
                    .map_err(failure(Fault::Build))
                    .and_then(|program| {
                        let kernel = program.kernel(KERNEL_NAME, &[]);
                        kernel
                            .and_then(|kernel| {
                                Run::new(&context, &queue, &setup)?.launch_all(&kernel)
                            })
                            .map_err(failure(Fault::Refused))?
                    });
                protocol::send(&socket, &outcome)?;
            }
        }
    }
    Ok(())
}

struct Run<'a> {
    queue: &'a Queue,
    setup: &'a Setup,
    /// Local allocations have none.
    memories: Vec<Option<Memory<'a>>>,
}

impl<'a> Run<'a> {
    fn new(context: &'a Context, queue: &'a Queue, setup: &'a Setup) -> Result<Self> {
        let memories = setup.allocations.iter().map(|allocation| {
            (allocation.storage != Storage::Local)
                .then(|| Memory::new(context, queue, allocation))
                .transpose()
        });
        let mut run = Run { queue, setup, memories: memories.collect::<Result<_>>()? };
        for (index, allocation) in setup.allocations.iter().enumerate() {
            let bytes = run.relocated(&allocation.data)?;
            if let Some(memory) = &mut run.memories[index] {
                memory.fill(allocation.storage, &bytes)?;
            }
        }
        Ok(run)
    }

    fn real(&self, address: Address) -> Result<u64> {
        let (allocation, offset) = address.split().context("a pointer is null")?;
        let memory =
            self.memories[allocation].as_ref().context("a pointer leads to local memory")?;
        Ok(memory.address().wrapping_add_signed(offset))
    }

    fn relocated(&self, data: &Data) -> Result<Vec<u8>> {
        let mut bytes = data.bytes.clone();
        for (at, address) in data.addresses() {
            Scalar::ULong.write(&mut bytes[at..], self.real(address)?);
        }
        Ok(bytes)
    }

    fn launch_all(&self, kernel: &Kernel) -> Result<Outcome> {
        let mut snapshots = Vec::new();
        for launch in &self.setup.launches {
            self.set_arguments(kernel, launch)?;
            self.declare_held_pointers(kernel, launch)?;
            self.enqueue(kernel, launch)?;
            let mut snapshot = Vec::new();
            for (index, memory) in self.memories.iter().enumerate() {
                match memory.as_ref().map_or(Ok(Ok(Vec::new())), Memory::read)? {
                    Ok(bytes) => snapshot.push(ByteBuf::from(bytes)),
                    Err(at) => {
                        let detail = format!("byte {at} of allocation {index} was written");
                        return Ok(Err(Failure::new(Fault::StrayWrite, detail)));
                    }
                }
            }
            snapshots.push(snapshot);
        }
        Ok(Ok(snapshots))
    }

    fn set_arguments(&self, kernel: &Kernel, launch: &Launch) -> Result<()> {
        for (index, argument) in (0..).zip(&launch.arguments) {
            let address = match argument {
                Argument::Pointer(address) => *address,
                Argument::Value(data) => {
                    let bytes = self.relocated(data)?;
                    // SAFETY: the pointer and the length are those of one slice.
                    unsafe {
                        call!(clSetKernelArg(
                            kernel.raw(),
                            index,
                            bytes.len(),
                            bytes.as_ptr().cast()
                        ))
                    }?;
                    continue;
                }
            };
            let (allocation, _) = address.split().context("an argument is null")?;
            match self.memories[allocation].as_ref().map(|memory| &memory.buffer) {
                None => kernel
                    .set(index, &Local(self.setup.allocations[allocation].data.bytes.len()))?,
                Some(Some(buffer)) => kernel.set(index, buffer)?,
                // SAFETY: the pointer lies in shared virtual memory that outlives the launch.
                Some(None) => unsafe {
                    call!(clSetKernelArgSVMPointer(
                        kernel.raw(),
                        index,
                        self.real(address)? as *const _
                    ))?
                },
            }
        }
        Ok(())
    }

    /// Names only what the specification demands: the allocations that are no arguments.
    fn declare_held_pointers(&self, kernel: &Kernel, launch: &Launch) -> Result<()> {
        let set = |name, size, value: *const u64| {
            // SAFETY: the callers pass `size` bytes.
            unsafe { call!(clSetKernelExecInfo(kernel.raw(), name, size, value.cast())) }
        };
        let held = self
            .setup
            .reached(launch)
            .into_iter()
            .filter(|it| !launch.passed().any(|passed| passed == *it));
        let mut pointers = Vec::new();
        for allocation in held {
            match self.setup.allocations[allocation].storage {
                Storage::SystemSvm => {
                    set(CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, size_of::<cl_bool>(), &1)?
                }
                _ => pointers.push(self.real(Address::of(allocation))?),
            }
        }
        match pointers.is_empty() {
            true => Ok(()),
            false => {
                set(CL_KERNEL_EXEC_INFO_SVM_PTRS, size_of_val(&pointers[..]), pointers.as_ptr())
            }
        }
    }

    fn enqueue(&self, kernel: &Kernel, Launch { range, .. }: &Launch) -> Result<()> {
        let local = if range.leaves_local_open { null() } else { range.local.as_ptr() };
        // SAFETY: the handles are live, and each list has three sizes.
        unsafe {
            call!(clEnqueueNDRangeKernel(
                self.queue.raw(),
                kernel.raw(),
                range.dimensions as u32,
                range.offset.as_ptr(),
                range.global.as_ptr(),
                local,
                0,
                null(),
                null_mut()
            ))?;
        }
        self.queue.finish()
    }
}
