//! A GPU address space, whose page tables the unified-memory driver keeps.

use std::ops::Range;
use std::sync::Arc;

use super::abi::calls::{self, Call, Uvm};
use super::abi::values::*;
use super::abi::{Struct, classes, uvm};
use super::client::{Node, Object};
use super::error::check;
use super::{Error, Gpu, Memory, Result};

const UVM_NODE: &str = "/dev/nvidia-uvm";
const ADDRESSES: Range<u64> = 0x1000..0x1_ffff_fb00_1000;

/// Closing the descriptors undoes every registration.
pub struct AddressSpace {
    _process_memory: Node,
    node: Node,
    pub(super) object: Object,
    pub(super) gpu: Arc<Gpu>,
}

/// These ioctls carry no size, so a release whose struct has grown would use the bytes after ours.
const SPARE_BYTES: usize = 4 << 10;

/// No call ends with this status, so it stays only if the module has its status elsewhere.
const UNANSWERED: u32 = u32::MAX;

fn call<T: Struct>(
    node: &Node,
    call: Call<Uvm, T>,
    mut argument: T,
    status: fn(&mut T) -> &mut u32,
) -> Result<()> {
    *status(&mut argument) = UNANSWERED;
    let mut bytes = [argument.as_bytes(), &[0; SPARE_BYTES]].concat();
    // SAFETY: the list of calls gives each its argument's type; none holds a pointer.
    unsafe { node.ioctl(call.name(), call.number(), &mut bytes) }?;
    argument.as_mut_bytes().copy_from_slice(&bytes[..size_of::<T>()]);
    match *status(&mut argument) {
        UNANSWERED => Err(Error::OtherLayout(call.name())),
        NV_WARN_NOTHING_TO_DO => Ok(()),
        status => check(call.name(), status),
    }
}

impl AddressSpace {
    /// Fails if the unified-memory driver is out of reach.
    pub fn check_access(gpu: &Gpu) -> Result<()> {
        Node::open(&gpu.node.os, UVM_NODE).map(drop)
    }

    /// Takes some 100 ms if no other process uses the GPU.
    pub fn new(gpu: &Arc<Gpu>) -> Result<Arc<Self>> {
        let client = gpu.client();
        let parameters = classes::VaSpace {
            flags: NV_VASPACE_ALLOCATION_FLAGS_ENABLE_PAGE_FAULTING
                | NV_VASPACE_ALLOCATION_FLAGS_IS_EXTERNALLY_OWNED,
            base: ADDRESSES.start,
            size: ADDRESSES.end - ADDRESSES.start,
            ..Default::default()
        };
        let object = gpu.device.allocate(calls::FERMI_VASPACE_A, parameters)?;
        let node = Node::open(&client.node.os, UVM_NODE)?;
        let process_memory = Node::open(&client.node.os, UVM_NODE)?;

        // A stray pointer in a kernel then faults, and cannot reach the rest of the process.
        let flags = UVM_INIT_FLAGS_DISABLE_HMM.into();
        let request = uvm::Initialize { flags, ..Default::default() };
        call(&node, calls::UVM_INITIALIZE, request, |reply| &mut reply.status)?;
        let request = uvm::MmInitialize { fd: node.fd, status: 0 };
        call(&process_memory, calls::UVM_MM_INITIALIZE, request, |reply| &mut reply.status)?;
        let request = uvm::RegisterGpu { uuid: gpu.uuid, control: -1, ..Default::default() };
        call(&node, calls::UVM_REGISTER_GPU, request, |reply| &mut reply.status)?;
        let request = uvm::RegisterSpace {
            uuid: gpu.uuid,
            control: client.node.fd,
            client: client.handle,
            space: object.handle,
            status: 0,
        };
        call(&node, calls::UVM_REGISTER_GPU_VASPACE, request, |reply| &mut reply.status)?;
        Ok(Arc::new(Self { _process_memory: process_memory, node, object, gpu: gpu.clone() }))
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    /// Puts `memory` at an unused address that is aligned to its pages.
    pub fn bind(self: &Arc<Self>, memory: Memory, address: u64) -> Result<Binding> {
        let length = memory.bytes() as u64;
        let request = uvm::CreateRange { base: address, length, ..Default::default() };
        call(&self.node, calls::UVM_CREATE_EXTERNAL_RANGE, request, |reply| &mut reply.status)?;
        let binding = Binding { memory, address, space: self.clone() };
        let mut request = uvm::MapAllocation {
            base: address,
            length,
            gpu_count: 1,
            control: self.gpu.client().node.fd,
            client: self.gpu.client().handle,
            memory: binding.memory.object.handle,
            ..Default::default()
        };
        request.gpus[0].uuid = self.gpu.uuid;
        request.gpus[0].access = UVM_READ_WRITE_ATOMIC;
        call(&self.node, calls::UVM_MAP_EXTERNAL_ALLOCATION, request, |reply| &mut reply.status)?;
        Ok(binding)
    }

    /// Lets a channel use this space, with its context's buffers somewhere in `spare`.
    pub(super) fn register(
        self: &Arc<Self>,
        channel: &Object,
        spare: &Range<u64>,
    ) -> Result<Registration> {
        let request = uvm::RegisterChannel {
            uuid: self.gpu.uuid,
            control: channel.client.node.fd,
            client: channel.client.handle,
            channel: channel.handle,
            base: spare.start,
            length: spare.end - spare.start,
            ..Default::default()
        };
        call(&self.node, calls::UVM_REGISTER_CHANNEL, request, |reply| &mut reply.status)?;
        Ok(Registration { channel: channel.handle, space: self.clone() })
    }

    fn is_before_590(&self) -> bool {
        self.gpu.client().release.branch() < 590
    }
}

fn note_leftover(result: Result<()>) {
    if let Err(error) = result {
        tracing::debug!("a mapping stays until its address space goes: {error}");
    }
}

/// Memory at its address.
pub struct Binding {
    memory: Memory,
    address: u64,
    space: Arc<AddressSpace>,
}

impl Binding {
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        let (node, base, length) = (&self.space.node, self.address, self.memory.bytes() as u64);
        note_leftover(if self.space.is_before_590() {
            let request = uvm::FreeRangeBefore590 { base, length, ..Default::default() };
            call(node, calls::UVM_FREE_BEFORE_590, request, |reply| &mut reply.status)
        } else {
            let request = uvm::FreeRange { base, ..Default::default() };
            call(node, calls::UVM_FREE, request, |reply| &mut reply.status)
        });
    }
}

/// Dropping it stops the channel.
pub(super) struct Registration {
    channel: u32,
    space: Arc<AddressSpace>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let AddressSpace { node, gpu, .. } = &*self.space;
        let (uuid, client, channel) = (gpu.uuid, gpu.client().handle, self.channel);
        note_leftover(if self.space.is_before_590() {
            let request = uvm::UnregisterChannelBefore590 { uuid, client, channel, status: 0 };
            call(node, calls::UVM_UNREGISTER_CHANNEL_BEFORE_590, request, |reply| &mut reply.status)
        } else {
            let request = uvm::UnregisterChannel { client, channel, status: 0 };
            call(node, calls::UVM_UNREGISTER_CHANNEL, request, |reply| &mut reply.status)
        });
    }
}
