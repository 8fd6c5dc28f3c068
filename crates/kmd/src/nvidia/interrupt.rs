//! Sleeping until a channel raises an interrupt.

use std::sync::Arc;
use std::time::Duration;

use super::abi::values::*;
use super::abi::{calls, classes, escapes};
use super::client::{Node, Object};
use super::error::check;
use super::{Error, Gpu, Result};

/// Serves one sleeper at a time, and wakes it for the interrupts of any process's channels.
pub struct Interrupt {
    _event: Object,
    node: Node,
    _gpu: Arc<Gpu>,
}

impl Interrupt {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let (client, node) = (gpu.client(), gpu.registered_node()?);
        let request = escapes::AllocOsEvent {
            client: client.handle,
            device: gpu.device.handle,
            fd: node.fd,
            status: 0,
        };
        let reply = node.escape(calls::NV_ESC_ALLOC_OS_EVENT, request)?;
        check(calls::NV_ESC_ALLOC_OS_EVENT.name(), reply.status)?;

        let (class, parent) = (calls::NV01_EVENT_OS_EVENT, gpu.subdevice.handle);
        let parameters = classes::Event {
            client: client.handle,
            source: parent,
            class: class.number(),
            index: NV2080_NOTIFIERS_FIFO_EVENT_MTHD
                | NV01_EVENT_NONSTALL_INTR
                | NV01_EVENT_WITHOUT_EVENT_DATA,
            fd: node.fd as u64,
        };
        let handle = client.allocate_on(&node, parent, client.new_handle(), class, parameters)?;
        let event = Object { client: client.clone(), parent, handle };
        Ok(Self { _event: event, node, _gpu: gpu.clone() })
    }

    /// Whether an interrupt came, since the last call or within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        // SAFETY: the node stays open as long as `self`.
        unsafe { self.node.os.wait(self.node.fd, timeout) }
            .map_err(|errno| Error::Os("poll", errno))
    }
}
