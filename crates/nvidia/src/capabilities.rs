//! The optional parts of OpenCL that an NVIDIA GPU has.

use ferrule_hw::WARP_SIZE;
use ferrule_runtime::device::Capabilities;

pub fn capabilities() -> Capabilities {
    let mut capabilities = Capabilities::portable(vec![WARP_SIZE]);
    capabilities.inline_assembly = true;
    capabilities.api_extensions.extend([
        "cl_khr_pci_bus_info",
        "cl_nv_compiler_options",
        "cl_nv_device_attribute_query",
    ]);
    // Programs that see these on a GPU take it for Intel's, whose sub-groups have 8 work-items.
    capabilities.api_extensions.remove("cl_intel_spirv_subgroups");
    capabilities.unlisted_extensions.extend([
        "cl_intel_subgroup_local_block_io",
        "cl_intel_subgroups",
        "cl_intel_subgroups_char",
        "cl_intel_subgroups_long",
        "cl_intel_subgroups_short",
    ]);
    capabilities
}
