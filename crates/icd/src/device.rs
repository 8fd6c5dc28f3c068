//! Devices, sub-devices and timers.

use std::ffi::c_void;

use ferrule_runtime::cl::*;
use ferrule_runtime::ensure;
use ferrule_runtime::platform::LogicalDevice;

use crate::decode::{Out, OutList};
use crate::device_info;
use crate::handle::{borrow, handle_of, publish, release, retain};
use crate::info::Reply;
use crate::platform::named_or_system;

entry!(
    unsafe fn clGetDeviceIDs(
        platform: cl_platform_id,
        device_type: u64,
        room: u32,
        devices: *mut cl_device_id,
        count: *mut u32,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (platform, out) = unsafe {
            (named_or_system(platform)?, OutList::new(room, devices, count).check_usable()?)
        };
        // Many programs read the count without looking at the error.
        let found = platform.devices_of_type(device_type);
        out.fill(found.as_deref().unwrap_or_default().iter(), |device| handle_of(&**device));
        found.map(drop)
    }

    unsafe fn clGetDeviceInfo(
        device: cl_device_id,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (device, reply) =
            unsafe { (borrow::<LogicalDevice>(device)?, Reply::new(room, value, size)) };
        device_info::answer(&device, query, reply)
    }

    unsafe fn clCreateSubDevices(
        device: cl_device_id,
        properties: *const isize,
        room: u32,
        devices: *mut cl_device_id,
        count: *mut u32,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, the list null or ended, the outputs null or writable.
        let (parts, out) = unsafe {
            let device = borrow::<LogicalDevice>(device)?;
            (device.split(partition_list(properties))?, OutList::new(room, devices, count))
        };
        let needed = parts.len();
        let fits = devices.is_null() || room as usize >= needed;
        ensure!(fits, CL_INVALID_VALUE, "there are {needed} sub-devices");
        out.fill(parts.into_iter(), publish);
        Ok(())
    }

    unsafe fn clRetainDevice(device: cl_device_id) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe {
            let is_counted = borrow::<LogicalDevice>(device)?.origin().is_some();
            if is_counted { retain::<LogicalDevice>(device) } else { Ok(()) }
        }
    }

    unsafe fn clReleaseDevice(device: cl_device_id) -> Result<()> {
        // SAFETY: the handle is null or live.
        unsafe {
            let is_counted = borrow::<LogicalDevice>(device)?.origin().is_some();
            if is_counted { release::<LogicalDevice>(device).map(drop) } else { Ok(()) }
        }
    }

    /// Devices keep their times on the host's clock, so the two are equal.
    unsafe fn clGetDeviceAndHostTimer(
        device: cl_device_id,
        device_time: *mut u64,
        host_time: *mut u64,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (device, outs) = unsafe {
            (borrow::<LogicalDevice>(device)?, [Out::new(device_time), Out::new(host_time)])
        };
        ensure!(outs.iter().all(Out::is_wanted), CL_INVALID_VALUE, "an output is null");
        let now = device.now()?;
        outs.into_iter().for_each(|out| out.fill(now));
        Ok(())
    }

    unsafe fn clGetHostTimer(device: cl_device_id, host_time: *mut u64) -> Result<()> {
        // SAFETY: the handle is null or live, and the output null or writable.
        let (device, out) = unsafe { (borrow::<LogicalDevice>(device)?, Out::new(host_time)) };
        ensure!(out.is_wanted(), CL_INVALID_VALUE, "the output is null");
        out.fill(device.now()?);
        Ok(())
    }
);

/// A `cl_device_partition_property` list with its closing zero.
unsafe fn partition_list<'a>(properties: *const isize) -> &'a [isize] {
    // SAFETY: the caller passes null, or a list as long as its first entry implies.
    unsafe {
        let length = match properties.as_ref() {
            None => return &[],
            Some(&CL_DEVICE_PARTITION_EQUALLY) => 3,
            Some(&CL_DEVICE_PARTITION_BY_COUNTS) => {
                3 + (1..).take_while(|&index| *properties.add(index) != 0).count()
            }
            Some(_) => 1,
        };
        std::slice::from_raw_parts(properties, length)
    }
}
