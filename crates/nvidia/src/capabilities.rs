//! The optional parts of OpenCL that an NVIDIA GPU has.

use ferrule_hw::{Generation, WARP_SIZE};
use ferrule_runtime::cl::*;
use ferrule_runtime::device::{Capabilities, PciAddress};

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

/// The answers of `cl_nv_device_attribute_query`.
pub fn attributes(generation: &Generation, pci: PciAddress) -> Vec<(u32, u32)> {
    vec![
        (CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, generation.sm / 10),
        (CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, generation.sm % 10),
        (CL_DEVICE_REGISTERS_PER_BLOCK_NV, generation.registers_per_sm),
        (CL_DEVICE_WARP_SIZE_NV, WARP_SIZE),
        (CL_DEVICE_GPU_OVERLAP_NV, CL_TRUE),
        (CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, CL_FALSE),
        (CL_DEVICE_INTEGRATED_MEMORY_NV, CL_FALSE),
        (CL_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT_NV, 2),
        (CL_DEVICE_PCI_BUS_ID_NV, pci.bus),
        (CL_DEVICE_PCI_SLOT_ID_NV, pci.device << 3 | pci.function),
        (CL_DEVICE_PCI_DOMAIN_ID_NV, pci.domain),
    ]
}
