//! The platform, and the functions through which the ICD loader finds it.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::platform::Platform;
use ferrule_runtime::{Result, ensure, version};

use crate::decode::{OutList, text};
use crate::dispatch;
use crate::entry::Pointer;
use crate::handle::{borrow, borrow_optional, handle_of};
use crate::info::Reply;
use crate::startup::{is_offered, system_platform};

entry!(
    unsafe fn clGetPlatformIDs(
        room: u32,
        platforms: *mut cl_platform_id,
        count: *mut u32,
    ) -> Result<()> {
        // SAFETY: the outputs are null or writable.
        unsafe { list_platforms(room, platforms, count) }
    }

    #[unsafe(no_mangle)]
    unsafe fn clIcdGetPlatformIDsKHR(
        room: u32,
        platforms: *mut cl_platform_id,
        count: *mut u32,
    ) -> Result<()> {
        // SAFETY: the outputs are null or writable.
        unsafe { list_platforms(room, platforms, count) }
    }

    #[unsafe(no_mangle)]
    unsafe fn clGetPlatformInfo(
        platform: cl_platform_id,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (platform, reply) =
            unsafe { (named_or_system(platform)?, Reply::new(room, value, size)) };
        match query {
            CL_PLATFORM_PROFILE => reply.text("FULL_PROFILE"),
            CL_PLATFORM_VERSION => reply.text(version::version_text()),
            CL_PLATFORM_NUMERIC_VERSION => reply.value::<u32>(version::numeric_version()),
            CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => reply.text("Ferrule"),
            CL_PLATFORM_ICD_SUFFIX_KHR => reply.text("FERRULE"),
            CL_PLATFORM_EXTENSIONS => reply.names(platform.extensions()),
            CL_PLATFORM_EXTENSIONS_WITH_VERSION => reply.versioned(platform.extensions()),
            CL_PLATFORM_HOST_TIMER_RESOLUTION => {
                reply.value::<u64>(platform.host_device().info().timer_resolution)
            }
            CL_PLATFORM_SEMAPHORE_TYPES_KHR => reply.value::<u32>(CL_SEMAPHORE_TYPE_BINARY_KHR),
            _ => reply.unknown(query),
        }
    }

    #[unsafe(no_mangle)]
    unsafe fn clGetExtensionFunctionAddress(name: *const c_char) -> Option<Pointer> {
        // SAFETY: the name is null or text.
        Ok(unsafe { function_named(name) })
    }

    unsafe fn clGetExtensionFunctionAddressForPlatform(
        platform: cl_platform_id,
        name: *const c_char,
    ) -> Option<Pointer> {
        // SAFETY: the handle is null or live, and the name null or text.
        unsafe { borrow::<Platform>(platform).map(|_| function_named(name)) }
    }
);

unsafe fn list_platforms(room: u32, platforms: *mut cl_platform_id, count: *mut u32) -> Result<()> {
    // SAFETY: the caller passes null or writable outputs.
    let out = unsafe { OutList::new(room, platforms, count) }.check_usable()?;
    let platform = is_offered().then(system_platform);
    out.fill(platform.into_iter(), |platform| handle_of(&**platform));
    ensure!(platform.is_some(), CL_PLATFORM_NOT_FOUND_KHR, "FERRULE_WHEEL=0 hides this copy");
    Ok(())
}

/// The platform that a handle names, where null stands for the system's.
pub(crate) unsafe fn named_or_system(platform: cl_platform_id) -> Result<Arc<Platform>> {
    // SAFETY: the caller passes a null or live handle.
    let named = unsafe { borrow_optional::<Platform>(platform) }?;
    Ok(named.as_deref().unwrap_or_else(|| system_platform()).clone())
}

/// Only extensions have addresses, and what loaders ask for before they have a dispatch table.
unsafe fn function_named(name: *const c_char) -> Pointer {
    // SAFETY: the caller passes null or text.
    let name = unsafe { text(name) }.unwrap_or_default();
    let is_absent = crate::absent::ENTRIES.iter().any(|entry| entry.0.as_bytes() == name);
    let is_extension = [&b"KHR"[..], b"EXT", b"INTEL"].iter().any(|suffix| name.ends_with(suffix));
    let offered = (is_extension && !is_absent) || name == b"clGetPlatformInfo";
    dispatch::find(name).filter(|_| offered).unwrap_or_default().cast_mut()
}
