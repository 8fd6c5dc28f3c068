//! OpenCL's numbers and plain structs, under the specification's names.
//!
//! They are declared here because the published binding crates link to the ICD loader, which a
//! driver must not.

#![allow(non_camel_case_types)]

mod core;
mod extensions;

use std::ffi::c_void;

pub use self::core::*;
pub use self::extensions::*;

pub type cl_int = i32;
pub type cl_bool = u32;

pub type cl_platform_id = *mut c_void;
pub type cl_device_id = *mut c_void;
pub type cl_context = *mut c_void;
pub type cl_command_queue = *mut c_void;
pub type cl_mem = *mut c_void;
pub type cl_program = *mut c_void;
pub type cl_kernel = *mut c_void;
pub type cl_event = *mut c_void;
pub type cl_sampler = *mut c_void;
pub type cl_command_buffer_khr = *mut c_void;
pub type cl_mutable_command_khr = *mut c_void;

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[repr(C)]
pub struct cl_image_format {
    pub image_channel_order: u32,
    pub image_channel_data_type: u32,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct cl_image_desc {
    pub image_type: u32,
    pub image_width: usize,
    pub image_height: usize,
    pub image_depth: usize,
    pub image_array_size: usize,
    pub image_row_pitch: usize,
    pub image_slice_pitch: usize,
    pub num_mip_levels: u32,
    pub num_samples: u32,
    pub mem_object: cl_mem,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct cl_buffer_region {
    pub origin: usize,
    pub size: usize,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct cl_name_version {
    pub version: u32,
    pub name: [u8; CL_NAME_VERSION_MAX_NAME_SIZE],
}

impl cl_name_version {
    pub fn new(name: &str, version: u32) -> Self {
        let mut padded = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
        padded[..name.len()].copy_from_slice(name.as_bytes());
        Self { version, name: padded }
    }
}

/// Also `cl_mutable_dispatch_exec_info_khr`, where `index` is the setting's name.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct cl_mutable_dispatch_arg_khr {
    pub index: u32,
    pub size: usize,
    pub value: *const c_void,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct cl_mutable_dispatch_config_khr {
    pub command: cl_mutable_command_khr,
    pub num_args: u32,
    pub num_svm_args: u32,
    pub num_exec_infos: u32,
    pub work_dim: u32,
    pub arg_list: *const cl_mutable_dispatch_arg_khr,
    pub arg_svm_list: *const cl_mutable_dispatch_arg_khr,
    pub exec_info_list: *const cl_mutable_dispatch_arg_khr,
    pub global_work_offset: *const usize,
    pub global_work_size: *const usize,
    pub local_work_size: *const usize,
}

/// `CL_MAKE_VERSION`.
pub const fn make_version(major: u32, minor: u32, patch: u32) -> u32 {
    major << 22 | minor << 12 | patch
}
