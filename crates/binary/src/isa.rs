//! The instruction sets that kernels for the CPU are built for.
//!
//! Code that serves every architecture asks an [`Isa`] what it needs to know. Only the module of an
//! architecture names that architecture's levels.

pub mod arm;
pub mod x86;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Isa {
    X86(x86::Level),
    Arm(arm::Level),
}

impl Isa {
    /// Every instruction set, the lesser ones of each architecture first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        x86::Level::ALL.into_iter().map(Self::X86).chain(arm::Level::ALL.map(Self::Arm))
    }

    /// The largest instruction set that this machine runs.
    pub fn host() -> Self {
        #[cfg(target_arch = "aarch64")]
        return Self::Arm(arm::Level::host());
        #[cfg(target_arch = "x86_64")]
        Self::X86(x86::Level::host())
    }

    /// Whether a machine with this instruction set also runs code for `other`.
    pub fn includes(self, other: Self) -> bool {
        match (self, other) {
            (Self::X86(own), Self::X86(other)) => own >= other,
            (Self::Arm(own), Self::Arm(other)) => own.includes(other),
            _ => false,
        }
    }

    /// The name that settings and command lines use.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86(level) => level.name(),
            Self::Arm(level) => level.name(),
        }
    }

    /// The size of a vector register.
    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::X86(level) => level.vector_bytes(),
            Self::Arm(level) => level.vector_bytes(),
        }
    }

    /// The sub-group size of kernels that require none.
    pub fn sub_group_width(self) -> u32 {
        (self.vector_bytes() / 4).max(8)
    }
}

/// The sizes that sub-groups can have, with any instruction set.
pub const SUB_GROUP_SIZES: [u32; 5] = [4, 8, 16, 32, 64];

impl fmt::Display for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("the instruction sets are {}", Isa::all().map(Isa::name).collect::<Vec<_>>().join(", "))]
pub struct UnknownIsa;

impl FromStr for Isa {
    type Err = UnknownIsa;

    fn from_str(name: &str) -> Result<Self, UnknownIsa> {
        Self::all().find(|isa| isa.name().eq_ignore_ascii_case(name)).ok_or(UnknownIsa)
    }
}

#[test]
fn names_parse_in_either_case() {
    for isa in Isa::all() {
        assert_eq!(isa.name().parse(), Ok(isa));
        assert_eq!(isa.name().to_uppercase().parse(), Ok(isa));
    }
    assert_eq!("none".parse::<Isa>(), Err(UnknownIsa));
}
