//! x86-64.

use serde::{Deserialize, Serialize};

/// The micro-architecture levels of the x86-64 psABI.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Level {
    Sse2,
    Sse4,
    Avx2,
    Avx512,
    /// No level of the psABI: what Ice Lake, Zen 4 and their successors add to AVX-512.
    Avx512Vbmi,
}

impl Level {
    pub const ALL: [Self; 5] = [Self::Sse2, Self::Sse4, Self::Avx2, Self::Avx512, Self::Avx512Vbmi];

    /// The highest level that this machine has.
    #[cfg(target_arch = "x86_64")]
    pub fn host() -> Self {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        if !has!("cmpxchg16b" "popcnt" "sse3" "ssse3" "sse4.1" "sse4.2") {
            Self::Sse2
        } else if !has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe") {
            Self::Sse4
        } else if !has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
            Self::Avx2
        } else if !has!("avx512vbmi" "avx512vbmi2" "avx512vnni" "avx512bitalg" "avx512vpopcntdq" "gfni")
        {
            Self::Avx512
        } else {
            Self::Avx512Vbmi
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sse2 => "sse2",
            Self::Sse4 => "sse4",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Avx512Vbmi => "avx512vbmi",
        }
    }

    pub fn vector_bytes(self) -> u32 {
        match self {
            Self::Sse2 | Self::Sse4 => 16,
            Self::Avx2 => 32,
            Self::Avx512 | Self::Avx512Vbmi => 64,
        }
    }
}
