//! AArch64.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Level {
    Neon,
    /// With the atomics, halves and dot products of Armv8.2, as on Neoverse N1.
    Neon82,
    /// Code for SVE runs only at the vector length that it was built for.
    Sve128,
    Sve256,
    Sve512,
}

impl Level {
    pub const ALL: [Self; 5] = [Self::Neon, Self::Neon82, Self::Sve128, Self::Sve256, Self::Sve512];

    /// The highest level that this machine has.
    #[cfg(target_arch = "aarch64")]
    pub fn host() -> Self {
        use std::arch::is_aarch64_feature_detected as has;
        if !(has!("lse") && has!("fp16")) {
            return Self::Neon;
        }
        let mut bytes = 0_u64;
        if has!("sve") {
            // SAFETY: the processor has the instruction, which only reads the vector length.
            unsafe {
                std::arch::asm!(".arch_extension sve", "rdvl {}, 1", out(reg) bytes, options(nomem, nostack));
            }
        }
        match bytes {
            16 => Self::Sve128,
            32 => Self::Sve256,
            64 => Self::Sve512,
            _ if has!("dotprod") => Self::Neon82,
            _ => Self::Neon,
        }
    }

    /// Not every processor with SVE has dot products for NEON.
    pub fn includes(self, other: Self) -> bool {
        self == other || other == Self::Neon
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Neon => "neon",
            Self::Neon82 => "neon82",
            Self::Sve128 => "sve128",
            Self::Sve256 => "sve256",
            Self::Sve512 => "sve512",
        }
    }

    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::Neon | Self::Neon82 | Self::Sve128 => 16,
            Self::Sve256 => 32,
            Self::Sve512 => 64,
        }
    }
}
