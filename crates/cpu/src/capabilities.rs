//! The optional parts of OpenCL that the CPU device has.

use ferrule_binary::isa::SUB_GROUP_SIZES;
use ferrule_runtime::device::Capabilities;

/// They are the same for every instruction set.
pub fn capabilities() -> Capabilities {
    let portable = Capabilities::portable(SUB_GROUP_SIZES.to_vec());
    Capabilities { language: portable.language.with_device_enqueue(), ..portable }
}
