//! The description of each instruction set. Nothing else in the back end names one.

mod arm;
mod x86;

use ferrule_binary::isa::Isa;

use super::target::VectorIsa;

pub fn describe(isa: Isa) -> &'static VectorIsa {
    match isa {
        Isa::X86(level) => x86::describe(level),
        Isa::Arm(level) => arm::describe(level),
    }
}
