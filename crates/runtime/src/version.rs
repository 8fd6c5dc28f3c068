//! The versions of the driver and of the API.

use ferrule_binary::language;

use crate::cl::make_version;

pub const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");

pub const OPENCL_VERSION: (u32, u32) =
    (language::OPENCL_VERSION / 100, language::OPENCL_VERSION / 10 % 10);

/// `CL_PLATFORM_VERSION` and `CL_DEVICE_VERSION`.
pub fn version_text() -> String {
    let (major, minor) = OPENCL_VERSION;
    format!("OpenCL {major}.{minor} Ferrule {DRIVER_VERSION}")
}

pub fn numeric_version() -> u32 {
    make_version(OPENCL_VERSION.0, OPENCL_VERSION.1, 0)
}

pub fn driver_uuid() -> [u8; 16] {
    let hash = blake3::hash(version_text().as_bytes());
    *hash.as_bytes().first_chunk().expect("a hash has 32 bytes")
}
