//! The platform and its devices.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use crate::cl::*;
use crate::device::{Capabilities, Device, DeviceKind};
use crate::object::{Header, Kind};
use crate::settings::settings;
use crate::{Result, bail, ensure, object, process};

#[repr(C)]
pub struct Platform {
    header: Header,
    /// The first is the default, and the last is [`Self::host_device`].
    devices: Vec<Arc<LogicalDevice>>,
}

object!(Platform, Platform, _cl_platform_id, CL_INVALID_PLATFORM);

impl Platform {
    /// `host` is the device that every machine has. It uses the host's memory.
    pub fn new(host: Arc<dyn Device>, others: Vec<Arc<dyn Device>>) -> Arc<Self> {
        process::follow_forks();
        Arc::new_cyclic(|platform| {
            let root = |backend| LogicalDevice::new(platform.clone(), backend, None);
            let devices = others.into_iter().chain([host]).map(root).collect();
            Self { header: Header::new(Kind::Platform), devices }
        })
    }

    pub fn devices(&self) -> &[Arc<LogicalDevice>] {
        &self.devices
    }

    pub fn host_device(&self) -> &Arc<LogicalDevice> {
        self.devices.last().expect("every platform has a host device")
    }

    /// The extensions that every device reports, with their versions.
    pub fn extensions(&self) -> BTreeMap<&str, u32> {
        let lists = self.devices.iter().map(|device| device.capabilities().listed_extensions());
        let common = lists.reduce(|mut common, list| {
            common.retain(|name, _| list.contains_key(name));
            common
        });
        common.unwrap_or_default()
    }

    /// The devices that match a `cl_device_type`: at least one.
    pub fn devices_of_type(&self, wanted: u64) -> Result<Vec<Arc<LogicalDevice>>> {
        const KNOWN: u64 = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        ensure!(
            wanted == CL_DEVICE_TYPE_ALL || (wanted != 0 && wanted & !KNOWN == 0),
            CL_INVALID_DEVICE_TYPE,
            "{wanted:#x} is not a device type"
        );
        let matches = |&(index, device): &(usize, &Arc<LogicalDevice>)| {
            wanted & device.type_bit() != 0 || (index == 0 && wanted & CL_DEVICE_TYPE_DEFAULT != 0)
        };
        let found: Vec<_> =
            self.devices.iter().enumerate().filter(matches).map(|found| found.1.clone()).collect();
        ensure!(!found.is_empty(), CL_DEVICE_NOT_FOUND, "no device has the type {wanted:#x}");
        Ok(found)
    }
}

/// What a `cl_device_id` names: a whole device, or a part of one.
#[repr(C)]
pub struct LogicalDevice {
    header: Header,
    platform: Weak<Platform>,
    backend: Arc<dyn Device>,
    origin: Option<Origin>,
}

object!(LogicalDevice, Device, _cl_device_id, CL_INVALID_DEVICE);

/// How a sub-device came to be.
pub struct Origin {
    pub parent: Arc<LogicalDevice>,
    /// With the closing zero.
    pub properties: Vec<isize>,
}

impl LogicalDevice {
    fn new(
        platform: Weak<Platform>,
        backend: Arc<dyn Device>,
        origin: Option<Origin>,
    ) -> Arc<Self> {
        Arc::new(Self { header: Header::new(Kind::Device), platform, backend, origin })
    }

    pub fn platform(&self) -> Arc<Platform> {
        self.platform.upgrade().expect("a platform outlives the use of its devices")
    }

    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// The device itself, then the devices that it is a part of.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |device| Some(&device.origin()?.parent))
    }

    pub fn capabilities(&self) -> &Capabilities {
        &self.info().capabilities
    }

    pub fn uses_host_memory(&self) -> bool {
        self.info().uses_host_memory
    }

    /// `CL_DEVICE_NAME`.
    pub fn reported_name(&self) -> &str {
        settings().device_name.as_ref().unwrap_or(&self.info().name)
    }

    pub fn type_bit(&self) -> u64 {
        match settings().device_kind.unwrap_or(self.info().kind) {
            DeviceKind::Cpu => CL_DEVICE_TYPE_CPU,
            DeviceKind::Gpu => CL_DEVICE_TYPE_GPU,
            DeviceKind::Accelerator => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    /// The most sub-devices that this one can be split into.
    pub fn max_sub_devices(&self) -> u32 {
        let info = self.info();
        if info.partitionable && info.compute_units > 1 { info.compute_units } else { 0 }
    }

    /// `properties` is a `cl_device_partition_property` list with its closing zero.
    pub fn split(self: &Arc<Self>, properties: &[isize]) -> Result<Vec<Arc<Self>>> {
        let total = self.max_sub_devices() as isize;
        ensure!(total > 0, CL_INVALID_VALUE, "the device cannot be partitioned");
        let units = match *properties {
            [CL_DEVICE_PARTITION_EQUALLY, each, 0] => {
                ensure!(each > 0, CL_INVALID_VALUE, "a sub-device needs a compute unit");
                ensure!(
                    each <= total,
                    CL_INVALID_DEVICE_PARTITION_COUNT,
                    "there are {total} units"
                );
                ensure!(each < total, CL_DEVICE_PARTITION_FAILED, "that is the whole device");
                vec![each as u32; (total / each) as usize]
            }
            [CL_DEVICE_PARTITION_BY_COUNTS, ref counts @ .., 0, 0] => {
                let each_fits = counts.iter().all(|count| (1..=total).contains(count));
                ensure!(
                    !counts.is_empty() && each_fits && counts.iter().sum::<isize>() <= total,
                    CL_INVALID_DEVICE_PARTITION_COUNT,
                    "{counts:?} does not fit into {total} compute units"
                );
                counts.iter().map(|&count| count as u32).collect()
            }
            _ => bail!(CL_INVALID_VALUE, "devices are partitioned equally or by counts"),
        };
        let part = |backend| {
            let origin = Origin { parent: self.clone(), properties: properties.to_vec() };
            Self::new(self.platform.clone(), backend, Some(origin))
        };
        Ok(self.partition(&units)?.into_iter().map(part).collect())
    }
}

impl Deref for LogicalDevice {
    type Target = dyn Device;

    fn deref(&self) -> &Self::Target {
        &*self.backend
    }
}
