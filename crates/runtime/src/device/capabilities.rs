//! The optional parts of OpenCL that a device has.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;

use ferrule_binary::language::{DEVICE_ENQUEUE, Language};
use ferrule_binary::program::KernelInfo;
use ferrule_binary::spirv;

use crate::cl::{cl_image_format, make_version};
use crate::pixel;

const FIRST_VERSION: u32 = make_version(1, 0, 0);

/// The extensions of the API that the runtime implements for any device.
const API_EXTENSIONS: &[&str] = &[
    "cl_ext_buffer_device_address",
    "cl_ext_immutable_memory_objects",
    "cl_intel_devicelib_assert",
    "cl_intel_spirv_subgroups",
    "cl_intel_unified_shared_memory",
    "cl_khr_command_buffer",
    "cl_khr_command_buffer_mutable_dispatch",
    "cl_khr_create_command_queue",
    "cl_khr_device_uuid",
    "cl_khr_extended_versioning",
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_image2d_from_buffer",
    "cl_khr_priority_hints",
    "cl_khr_semaphore",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_spirv_queries",
    "cl_khr_suggested_local_work_size",
    "cl_khr_throttle_hints",
];

/// The version of an extension that Ferrule implements.
fn extension_version(name: &str) -> u32 {
    match name {
        "cl_ext_buffer_device_address" => make_version(1, 0, 2),
        "cl_intel_unified_shared_memory" => make_version(1, 1, 0),
        "cl_khr_command_buffer" => make_version(0, 9, 8),
        "cl_khr_command_buffer_mutable_dispatch" => make_version(0, 9, 5),
        "cl_khr_integer_dot_product" => make_version(2, 0, 0),
        _ => FIRST_VERSION,
    }
}

/// A device supplies one. The API's queries report it, and builds and images are checked against it.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// What the compiler's front end accepts for the device.
    pub language: Language,
    /// Extensions of the language that kernels may use, but that the device does not report.
    pub unlisted_extensions: BTreeSet<&'static str>,
    /// Extensions that define no macro in kernels.
    pub api_extensions: BTreeSet<&'static str>,
    pub spirv_extensions: Vec<&'static CStr>,
    pub spirv_instruction_sets: Vec<&'static CStr>,
    /// Some of [`pixel::formats`].
    pub image_formats: Vec<cl_image_format>,
    /// The sizes that a kernel may require, ascending. There is at least one.
    pub sub_group_sizes: Vec<u32>,
    /// Whether kernels may hold inline assembly.
    pub inline_assembly: bool,
}

impl Capabilities {
    /// What the runtime and the compiler implement for any device. A device starts from this.
    pub fn portable(sub_group_sizes: Vec<u32>) -> Self {
        Self {
            language: Language::portable(),
            unlisted_extensions: BTreeSet::new(),
            api_extensions: API_EXTENSIONS.iter().copied().collect(),
            spirv_extensions: spirv::EXTENSIONS.to_vec(),
            spirv_instruction_sets: spirv::INSTRUCTION_SETS.to_vec(),
            image_formats: pixel::formats().collect(),
            sub_group_sizes,
            inline_assembly: false,
        }
    }

    /// Whether the device has an extension or a feature of the language, listed or not.
    pub fn has(&self, name: &str) -> bool {
        self.language.has(name) || self.api_extensions.contains(name)
    }

    pub fn has_device_enqueue(&self) -> bool {
        self.language.has(DEVICE_ENQUEUE)
    }

    /// The extensions that the device reports, with their versions.
    pub fn listed_extensions(&self) -> BTreeMap<&str, u32> {
        (self.language.extensions.iter().map(|name| &**name))
            .filter(|name| !self.unlisted_extensions.contains(name))
            .chain(self.language.has_cxx.then_some("cl_ext_cxx_for_opencl"))
            .chain(self.api_extensions.iter().copied())
            .map(|name| (name, extension_version(name)))
            .collect()
    }

    /// The versions of OpenCL C that the device reports. To list 2.0 is to promise pipes and
    /// device-side enqueue, so without either it is only accepted.
    pub fn listed_c_versions(&self) -> impl Iterator<Item = u32> {
        let has_all_of_2_0 = self.has("__opencl_c_pipes") && self.has_device_enqueue();
        (self.language.c_versions.iter())
            .filter(move |&&version| version != (2, 0) || has_all_of_2_0)
            .map(|&(major, minor)| make_version(major, minor, 0))
    }

    /// Checks what the front end leaves open, so that devices which differ only here share its work.
    /// The error has a line of the build log for each kernel that the device cannot run.
    pub fn check_kernels(&self, kernels: &[KernelInfo]) -> Result<(), String> {
        let error = |kernel: &KernelInfo| {
            Some(format!("error: kernel '{}' {}\n", kernel.name, self.objection(kernel)?))
        };
        let errors: String = kernels.iter().filter_map(error).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    fn objection(&self, kernel: &KernelInfo) -> Option<String> {
        let offered = &self.sub_group_sizes;
        match kernel.required_sub_group_size {
            Some(size) if !offered.contains(&size) => {
                Some(format!("requires sub-groups of {size}, and the device offers {offered:?}"))
            }
            _ if kernel.uses_assembly && !self.inline_assembly => {
                Some("has inline assembly, which the device does not take".into())
            }
            _ if kernel.enqueues && !self.has_device_enqueue() => {
                Some("uses device-side enqueue, which the device does not have".into())
            }
            _ => None,
        }
    }
}
