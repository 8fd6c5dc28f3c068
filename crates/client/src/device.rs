//! Devices and contexts.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result, anyhow};
use opencl_sys::*;

use crate::loader::{owned_handle, query, text};
use crate::{Plain, call, create, function};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    Cpu,
    Gpu,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Cpu => "cpu",
            Kind::Gpu => "gpu",
        }
    }
}

impl std::str::FromStr for Kind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        [Kind::Cpu, Kind::Gpu].into_iter().find(|k| k.name() == name).ok_or("expected cpu or gpu")
    }
}

#[derive(Clone, Copy)]
pub struct Device {
    id: cl_device_id,
    platform: cl_platform_id,
    pub kind: Kind,
}

// SAFETY: root devices are immutable and live as long as the process.
unsafe impl Send for Device {}
// SAFETY: as for `Send`.
unsafe impl Sync for Device {}

/// More platforms, or devices of one kind, than a machine has.
const MOST: usize = 64;

/// Collects handles, given the last three parameters of a `clGet*IDs` call.
fn list(
    none: cl_int,
    get: impl Fn(u32, *mut *mut c_void, *mut u32) -> cl_int,
) -> Result<Vec<*mut c_void>> {
    let (mut handles, mut count) = (vec![null_mut(); MOST], 0);
    let status = get(MOST as u32, handles.as_mut_ptr(), &mut count);
    if status == none {
        return Ok(Vec::new());
    }
    crate::loader::check("listing devices", status)?;
    handles.truncate(count as usize);
    Ok(handles)
}

impl Device {
    /// The devices of one kind on every platform.
    pub fn all(kind: Kind) -> Result<Vec<Device>> {
        let (platforms, devices) = (function!(clGetPlatformIDs)?, function!(clGetDeviceIDs)?);
        let bits = if kind == Kind::Cpu { CL_DEVICE_TYPE_CPU } else { CL_DEVICE_TYPE_GPU };
        let mut all = Vec::new();
        // SAFETY: `list` provides room for as many handles as it asks for.
        let get_platforms = |n, to, count| unsafe { platforms(n, to, count) };
        for platform in list(CL_PLATFORM_NOT_FOUND_KHR, get_platforms)? {
            // SAFETY: likewise.
            let ids = list(CL_DEVICE_NOT_FOUND, |n, to, count| unsafe {
                devices(platform, bits, n, to, count)
            })?;
            all.extend(ids.into_iter().map(|id| Device { id, platform, kind }));
        }
        Ok(all)
    }

    pub fn first(kind: Kind) -> Result<Device> {
        Device::all(kind)?.first().copied().with_context(|| format!("no {} device", kind.name()))
    }

    pub fn raw(self) -> cl_device_id {
        self.id
    }

    pub fn bytes(self, name: cl_device_info) -> Result<Vec<u8>> {
        // SAFETY: `query` provides room for `size` bytes.
        query(|size, to, needed| unsafe { call!(clGetDeviceInfo(self.id, name, size, to, needed)) })
    }

    pub fn text(self, name: cl_device_info) -> Result<String> {
        Ok(text(&self.bytes(name)?))
    }

    pub fn value<T: Plain>(self, name: cl_device_info) -> Result<T> {
        T::read_from_bytes(&self.bytes(name)?)
            .map_err(|_| anyhow!("query {name:#x} has another size"))
    }

    pub fn has_extension(self, name: &str) -> Result<bool> {
        Ok(self.text(CL_DEVICE_EXTENSIONS)?.split(' ').any(|listed| listed == name))
    }

    /// The address of an extension's function, or null.
    pub fn extension(self, name: &str) -> Result<*mut c_void> {
        let (look_up, name) =
            (function!(clGetExtensionFunctionAddressForPlatform)?, CString::new(name)?);
        // SAFETY: the platform is live and the name terminated.
        Ok(unsafe { look_up(self.platform, name.as_ptr()) })
    }
}

owned_handle!(Handle, clReleaseContext);

/// A context with one device.
pub struct Context {
    handle: Handle,
    pub device: Device,
}

// SAFETY: every call on a context is thread-safe.
unsafe impl Sync for Context {}

impl Context {
    pub fn new(device: Device) -> Result<Context> {
        // SAFETY: the list holds one live device.
        let raw = unsafe { create!(clCreateContext(null(), 1, &device.id, None, null_mut())) }?;
        Ok(Context { handle: Handle(raw), device })
    }

    pub fn raw(&self) -> cl_context {
        self.handle.raw()
    }
}
