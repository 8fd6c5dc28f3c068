//! A connection to the resource manager, and the objects allocated in it.

use std::ffi::CStr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use memmap2::MmapRaw;
use zerocopy::FromZeros;

use super::abi::Struct;
use super::abi::calls::{self, Call, Class, Control, Escape, PointerControl, PointerEscape};
use super::abi::escapes::{self, Card, Cards};
use super::abi::values::{NV_IOCTL_MAGIC, NV_RM_API_VERSION_CMD_QUERY};
use super::error::check;
use super::{Error, Result};
use crate::{Fd, Os};

pub(super) const CONTROL_NODE: &str = "/dev/nvidiactl";

pub(super) fn gpu_node(minor: u32) -> String {
    format!("/dev/nvidia{minor}")
}

/// A branch of the kernel module whose interface was checked against its headers.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Release(u32);

impl Release {
    pub const CHECKED: [u32; 5] = [570, 575, 580, 590, 595];

    /// From a version such as `580.105.08`.
    pub fn parse(version: &str) -> Result<Self> {
        let branch = version.split('.').next().and_then(|branch| branch.parse().ok());
        let checked = branch.filter(|branch| Self::CHECKED.contains(branch));
        checked.map(Self).ok_or_else(|| Error::UncheckedRelease(version.into()))
    }

    pub fn branch(self) -> u32 {
        self.0
    }
}

/// The text before the first zero.
pub(super) fn c_text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(text).into_owned()
}

/// An open device node.
pub(super) struct Node {
    pub os: Arc<dyn Os>,
    pub fd: Fd,
    /// In a forked child the descriptor is closed, and its number may name another file.
    process: u32,
}

impl Node {
    pub fn open(os: &Arc<dyn Os>, path: &str) -> Result<Self> {
        let fd = os.open(Path::new(path)).map_err(|errno| Error::Open(path.into(), errno))?;
        Ok(Self { os: os.clone(), fd, process: std::process::id() })
    }

    /// # Safety
    /// As for [`Os::ioctl`].
    pub unsafe fn ioctl(
        &self,
        name: &'static str,
        request: u32,
        argument: &mut [u8],
    ) -> Result<()> {
        if std::process::id() != self.process {
            return Err(Error::Forked);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.os.ioctl(self.fd, request, argument) }.map_err(|errno| Error::Os(name, errno))
    }

    pub fn escape<T: Struct>(&self, call: Call<Escape, T>, argument: T) -> Result<T> {
        // SAFETY: the argument of an `Escape` holds no pointer.
        unsafe { self.escape_with_pointers(call.into(), argument) }
    }

    /// # Safety
    /// Every pointer in `argument` is valid for as long as the module uses it.
    pub unsafe fn escape_with_pointers<T: Struct>(
        &self,
        call: Call<PointerEscape, T>,
        mut argument: T,
    ) -> Result<T> {
        let request = nix::request_code_readwrite!(NV_IOCTL_MAGIC, call.number(), size_of::<T>());
        // SAFETY: the list of calls gives each its argument's type.
        unsafe { self.ioctl(call.name(), request as u32, argument.as_mut_bytes()) }?;
        Ok(argument)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::process::id() == self.process {
            // SAFETY: this is the descriptor's one owner.
            unsafe { self.os.close(self.fd) }
        }
    }
}

/// Closing its descriptor frees whatever is left in it.
pub struct Client {
    pub(super) node: Node,
    pub(super) handle: u32,
    pub(super) release: Release,
    next_handle: AtomicU32,
}

impl Client {
    pub fn open(os: &Arc<dyn Os>) -> Result<Arc<Self>> {
        let node = Node::open(os, CONTROL_NODE)?;
        let query = escapes::Version { command: NV_RM_API_VERSION_CMD_QUERY, ..Default::default() };
        let version = node.escape(calls::NV_ESC_CHECK_VERSION_STR, query)?;
        let release = Release::parse(&c_text(&version.text))?;
        let mut client = Self { node, handle: 0, release, next_handle: AtomicU32::new(0x1000) };
        client.handle = client.allocate_on(&client.node, 0, 0, calls::NV01_ROOT_CLIENT, ())?;
        Ok(Arc::new(client))
    }

    /// The GPUs that the module drives, in PCI order.
    pub fn cards(&self) -> Result<Vec<Card>> {
        let cards = self.node.escape(calls::NV_ESC_CARD_INFO, Cards::new_zeroed())?;
        let mut cards: Vec<_> = cards.into_iter().filter(|card| card.valid != 0).collect();
        cards.sort_by_key(|card| (card.pci.domain, card.pci.bus, card.pci.slot));
        Ok(cards)
    }

    /// Whether this process is allowed to open a card. A job or a container often may not.
    pub fn may_open(&self, card: &Card) -> bool {
        self.node.os.may_open(Path::new(&gpu_node(card.minor)))
    }

    pub(super) fn new_handle(&self) -> u32 {
        self.next_handle.fetch_add(1, Relaxed)
    }

    pub(super) fn allocate_on<T: Struct>(
        &self,
        node: &Node,
        parent: u32,
        handle: u32,
        class: Call<Class, T>,
        mut parameters: T,
    ) -> Result<u32> {
        let size = T::size(self.release) as u32;
        let request = escapes::Alloc {
            client: self.handle,
            parent,
            handle,
            class: class.number(),
            parameters: if size == 0 { 0 } else { &raw mut parameters as u64 },
            size,
            status: 0,
        };
        // SAFETY: the list of calls gives each class its parameters' type; none holds a pointer.
        let reply = unsafe { node.escape_with_pointers(calls::NV_ESC_RM_ALLOC, request) }?;
        check(class.name(), reply.status)?;
        Ok(reply.handle)
    }

    pub(super) fn allocate<T: Struct>(
        self: &Arc<Self>,
        parent: u32,
        class: Call<Class, T>,
        parameters: T,
    ) -> Result<Object> {
        let handle = self.allocate_on(&self.node, parent, self.new_handle(), class, parameters)?;
        Ok(Object { client: self.clone(), parent, handle })
    }

    pub(super) fn control<T: Struct>(
        &self,
        handle: u32,
        command: Call<Control, T>,
        parameters: T,
    ) -> Result<T> {
        // SAFETY: the parameters of a `Control` hold no pointer.
        unsafe { self.control_with_pointers(handle, command.into(), parameters) }
    }

    /// # Safety
    /// Every pointer in `parameters` is valid for the module to write through.
    pub(super) unsafe fn control_with_pointers<T: Struct>(
        &self,
        handle: u32,
        command: Call<PointerControl, T>,
        mut parameters: T,
    ) -> Result<T> {
        let request = escapes::Control {
            client: self.handle,
            handle,
            command: command.number(),
            parameters: &raw mut parameters as u64,
            size: T::size(self.release) as u32,
            ..Default::default()
        };
        // SAFETY: the list of calls gives each command its parameters' type, and the caller
        // vouches for their pointers.
        let reply = unsafe { self.node.escape_with_pointers(calls::NV_ESC_RM_CONTROL, request) }?;
        check(command.name(), reply.status)?;
        Ok(parameters)
    }
}

/// Its owner drops it before its parent.
pub(super) struct Object {
    pub client: Arc<Client>,
    pub parent: u32,
    pub handle: u32,
}

impl Object {
    pub fn allocate<T: Struct>(&self, class: Call<Class, T>, parameters: T) -> Result<Object> {
        self.client.allocate(self.handle, class, parameters)
    }

    pub fn control<T: Struct>(&self, command: Call<Control, T>, parameters: T) -> Result<T> {
        self.client.control(self.handle, command, parameters)
    }

    /// Maps the object for the host. A descriptor serves one mapping.
    pub fn map(&self, node: Node, bytes: usize) -> Result<MmapRaw> {
        let map = escapes::Map {
            client: self.client.handle,
            device: self.parent,
            handle: self.handle,
            length: bytes as u64,
            ..Default::default()
        };
        let request = escapes::MapWithFd { map, fd: node.fd, ..Default::default() };
        let reply = self.client.node.escape(calls::NV_ESC_RM_MAP_MEMORY, request)?;
        check(calls::NV_ESC_RM_MAP_MEMORY.name(), reply.map.status)?;
        node.os.map(node.fd, bytes).map_err(|errno| Error::Os("mmap", errno))
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let Self { ref client, parent, handle } = *self;
        let request = escapes::Free { client: client.handle, parent, handle, status: 0 };
        let reply = client.node.escape(calls::NV_ESC_RM_FREE, request);
        if let Err(error) = reply.and_then(|reply| check("NV_ESC_RM_FREE", reply.status)) {
            tracing::debug!("an object stays until the GPU is closed: {error}");
        }
    }
}
