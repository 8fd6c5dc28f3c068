//! The versions and extensions that devices report.

use ferrule_binary::{language, spirv};

use crate::cl::make_version;
use crate::device::DeviceInfo;

pub const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");

pub const OPENCL_VERSION: (u32, u32) =
    (language::OPENCL_VERSION / 100, language::OPENCL_VERSION / 10 % 10);

const FIRST: u32 = make_version(1, 0, 0);

/// Extensions of the API alone. The compiler defines those of the language from its own list.
const API_EXTENSIONS: &[(&str, u32)] = &[
    ("cl_ext_buffer_device_address", make_version(1, 0, 2)),
    ("cl_ext_cxx_for_opencl", FIRST),
    ("cl_intel_unified_shared_memory", make_version(1, 1, 0)),
    ("cl_khr_command_buffer", make_version(0, 9, 8)),
    ("cl_khr_command_buffer_mutable_dispatch", make_version(0, 9, 5)),
    ("cl_khr_create_command_queue", FIRST),
    ("cl_khr_device_uuid", FIRST),
    ("cl_khr_extended_versioning", FIRST),
    ("cl_khr_icd", FIRST),
    ("cl_khr_image2d_from_buffer", FIRST),
    ("cl_khr_suggested_local_work_size", FIRST),
];

/// Names and versions, sorted. Without a device, those that every device has.
pub fn extensions(device: Option<&DeviceInfo>) -> Vec<(&'static str, u32)> {
    let version =
        |name| if name == "cl_khr_integer_dot_product" { make_version(2, 0, 0) } else { FIRST };
    let mut all: Vec<_> = language::EXTENSIONS.iter().map(|&name| (name, version(name))).collect();
    all.extend(API_EXTENSIONS);
    all.extend(spirv::API_EXTENSIONS.iter().map(|&name| (name, FIRST)));
    if device.is_some_and(|device| device.pci.is_some()) {
        all.push(("cl_khr_pci_bus_info", FIRST));
    }
    if device.is_some_and(|device| device.nvidia.is_some()) {
        all.extend([("cl_nv_compiler_options", FIRST), ("cl_nv_device_attribute_query", FIRST)]);
    }
    // Programs that see this on a GPU take it for Intel's, whose sub-groups have 8 work-items.
    if device.is_none_or(|device| device.nvidia.is_some()) {
        all.retain(|extension| extension.0 != "cl_intel_subgroups");
    }
    all.sort_unstable();
    all.dedup_by_key(|extension| extension.0);
    all
}

/// `CL_PLATFORM_VERSION` and `CL_DEVICE_VERSION`.
pub fn version_text() -> String {
    let (major, minor) = OPENCL_VERSION;
    format!("OpenCL {major}.{minor} Ferrule {DRIVER_VERSION}")
}

pub fn numeric_version() -> u32 {
    make_version(OPENCL_VERSION.0, OPENCL_VERSION.1, 0)
}

/// Whether every device has an extension of the language.
pub fn has(extension: &str) -> bool {
    language::EXTENSIONS.contains(&extension)
}

/// 2.0 is accepted by the compiler but not listed, as it would promise pipes and device queues.
pub fn language_versions() -> impl Iterator<Item = u32> {
    let known = [(1, 0), (1, 1), (1, 2), (3, 0), (3, 1)].into_iter();
    known
        .filter(|&version| version <= OPENCL_VERSION)
        .map(|(major, minor)| make_version(major, minor, 0))
}

pub fn driver_uuid() -> [u8; 16] {
    let hash = blake3::hash(version_text().as_bytes());
    *hash.as_bytes().first_chunk().expect("a hash has 32 bytes")
}
