//! OpenCL's numbers, handles and plain structs, under the specification's names.
//!
//! `core` and `extensions` are generated from Khronos's headers, and this file has the little that
//! those lack. The published binding crates do not serve: they link to the ICD loader, which a driver
//! must not.

#![allow(non_camel_case_types, non_upper_case_globals)]

mod core;
mod extensions;

pub use self::core::*;
pub use self::extensions::*;

// NVIDIA's driver answers these as part of `cl_nv_device_attribute_query`.
pub const CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV: cl_device_info = 0x4007;
pub const CL_DEVICE_PCI_BUS_ID_NV: cl_device_info = 0x4008;
pub const CL_DEVICE_PCI_SLOT_ID_NV: cl_device_info = 0x4009;
pub const CL_DEVICE_PCI_DOMAIN_ID_NV: cl_device_info = 0x400A;

impl cl_name_version {
    pub fn new(name: &str, version: cl_version) -> Self {
        let mut padded = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
        padded[..name.len()].copy_from_slice(name.as_bytes());
        Self { version, name: padded }
    }
}

/// `CL_MAKE_VERSION`.
pub const fn make_version(major: u32, minor: u32, patch: u32) -> cl_version {
    (major << CL_VERSION_MINOR_BITS | minor) << CL_VERSION_PATCH_BITS | patch
}
