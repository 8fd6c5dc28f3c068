//! The optional parts of OpenCL that the CPU device has.

use ferrule_runtime::device::Capabilities;

/// A sub-group is one vector, which may take a part of a register or several.
const SUB_GROUP_SIZES: [u32; 5] = [4, 8, 16, 32, 64];

/// They are the same for every instruction set.
pub fn capabilities() -> Capabilities {
    let portable = Capabilities::portable(SUB_GROUP_SIZES.to_vec());
    Capabilities { language: portable.language.with_device_enqueue(), ..portable }
}
