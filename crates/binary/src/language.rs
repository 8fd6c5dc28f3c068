//! The kernel language of a device: what the compiler's front end accepts for it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::spirv;

/// The part of a device's capabilities that the front end reads. It goes with each job, and is part of
/// the job's key in the cache. Devices with equal languages share one run of the front end.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Language {
    /// The major and minor versions of OpenCL C that `-cl-std` may name, ascending.
    pub c_versions: Vec<(u32, u32)>,
    /// Whether `-cl-std` may name C++ for OpenCL.
    pub has_cxx: bool,
    /// Each is a macro in kernels.
    pub extensions: BTreeSet<Cow<'static, str>>,
    /// The optional features of OpenCL C 3.0, by the names of their macros.
    pub features: BTreeSet<Cow<'static, str>>,
    /// The versions 1.x of SPIR-V.
    pub spirv_minor_versions: RangeInclusive<u32>,
    /// A module that declares any other is refused.
    pub spirv_capabilities: Vec<u32>,
}

impl Language {
    /// What the compiler and the built-in library implement for every target. A device starts from
    /// this, and adds or removes names.
    pub fn portable() -> Self {
        let set = |names: &[&'static str]| names.iter().copied().map(Cow::Borrowed).collect();
        Self {
            c_versions: vec![(1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1)],
            has_cxx: true,
            extensions: set(EXTENSIONS),
            features: set(FEATURES),
            spirv_minor_versions: spirv::MINOR_VERSIONS,
            spirv_capabilities: spirv::CAPABILITIES.to_vec(),
        }
    }

    /// Adds what only a device whose kernels can call the host may have.
    pub fn with_device_enqueue(mut self) -> Self {
        self.features.insert(DEVICE_ENQUEUE.into());
        self.spirv_capabilities.push(spirv::DEVICE_ENQUEUE);
        self
    }

    /// Whether it has an extension or a feature.
    pub fn has(&self, name: &str) -> bool {
        self.extensions.contains(name) || self.features.contains(name)
    }

    /// Removes extensions and features. Name all that depend on each other: clang refuses
    /// `cl_khr_fp64` without `__opencl_c_fp64`, for one.
    pub fn without(mut self, names: &[&str]) -> Self {
        for &name in names {
            self.extensions.remove(name);
            self.features.remove(name);
        }
        self
    }
}

/// The OpenCL version of the platform and its devices, as `__OPENCL_VERSION__` gives it.
pub const OPENCL_VERSION: u32 = 310;

pub const DEVICE_ENQUEUE: &str = "__opencl_c_device_enqueue";

const EXTENSIONS: &[&str] = &[
    "cl_arm_non_uniform_work_group_size",
    "cl_ext_float_atomics",
    "cl_intel_bfloat16_conversions",
    "cl_intel_required_subgroup_size",
    "cl_intel_subgroup_local_block_io",
    "cl_intel_subgroups",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroups_short",
    "cl_khr_3d_image_writes",
    "cl_khr_async_work_group_copy_fence",
    "cl_khr_byte_addressable_store",
    "cl_khr_depth_images",
    "cl_khr_expect_assume",
    "cl_khr_extended_async_copies",
    "cl_khr_extended_bit_ops",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_integer_dot_product",
    "cl_khr_kernel_clock",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_mipmap_image",
    "cl_khr_mipmap_image_writes",
    "cl_khr_srgb_image_writes",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroups",
    "cl_khr_work_group_uniform_arithmetic",
];

const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_sub_group",
    "__opencl_c_kernel_clock_scope_work_group",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// `CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE`.
pub const MAX_GLOBAL_VARIABLE_SIZE: u64 = 1 << 28;

/// `CL_DEVICE_MAX_PARAMETER_SIZE`: the bytes that a kernel's arguments may take together.
pub const MAX_PARAMETER_SIZE: u32 = 4096;
