//! The optional parts of OpenCL that the CPU device has.

use ferrule_binary::isa::Isa;
use ferrule_runtime::device::Capabilities;

/// Those of a CPU with this instruction set, which need not be the host's.
pub fn capabilities(isa: Isa) -> Capabilities {
    Capabilities::portable(vec![isa.sub_group_width()])
}
