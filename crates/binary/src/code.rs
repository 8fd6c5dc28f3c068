//! Machine code for one kernel, and the request that describes it.

pub mod cpu;
pub mod deferred;
pub mod nvidia;
mod text;
pub mod workload;

use serde::{Deserialize, Serialize};

pub use self::text::ParseError;
use crate::isa::Isa;

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Target {
    Cpu(Isa),
    /// An NVIDIA GPU on the direct path; `sm` is 90 for Hopper.
    Nvidia {
        sm: u32,
    },
    /// One that libcuda drives.
    Cuda(nvidia::PtxTarget),
}

/// What code may assume about its launches. In one [mode](Self::mode), every variant of a
/// kernel computes the same bits.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Variant {
    /// Favour a short build over fast code.
    pub quick: bool,
    /// Global ids, global sizes and the byte size of every reachable allocation are below
    /// [`Variant::NARROW_LIMIT`].
    pub narrow: bool,
    /// No two buffer arguments overlap.
    pub disjoint: bool,
    /// Every pointer argument is a multiple of [`Variant::ALIGN`].
    pub aligned: bool,
    /// The code reports its faults, as [`crate::check`] describes. Only for the CPU.
    pub checked: bool,
    /// The checked code also reports races and reads of local memory that was never written.
    pub races: bool,
    /// A debugger can step through the code, which must be quick. Only for the CPU.
    pub debug: bool,
    /// The size of sub-groups in a kernel that requires none; 0 for the target's own. Only for the CPU.
    pub sub_group_size: u32,
    pub suspension: Suspension,
    /// The size of the processor's last cache, or 0. It affects only speed.
    pub cache_mebibytes: u32,
    /// 32-bit words of the launch block that have known values: (byte offset, value), ascending.
    pub known_words: Vec<(u32, u32)>,
}

/// Where a kernel can stop, to go on in a later launch.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Suspension {
    /// On a GPU, in the loops that may be long. On the CPU, nowhere.
    #[default]
    WhereNeeded,
    /// In every loop, for tests. Code for the CPU stops at every chance, and resumes itself.
    Everywhere,
    /// The code resumes groups, and the module's IR is a [`Suspendable::ir`](nvidia::Suspendable::ir).
    Resuming,
}

impl Variant {
    pub const NARROW_LIMIT: u64 = (1 << 31) - (1 << 24);
    pub const ALIGN: u64 = 16;

    /// What the user's settings have chosen, without what a launch offers. Code is used only in its mode.
    pub fn mode(&self) -> Self {
        let &Self { checked, races, debug, sub_group_size, suspension, .. } = self;
        Self { checked, races, debug, sub_group_size, suspension, ..Self::default() }
    }

    pub fn known_word(&self, offset: u32) -> Option<u32> {
        let index = self.known_words.binary_search_by_key(&offset, |word| word.0).ok()?;
        Some(self.known_words[index].1)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Code {
    /// The part of the requested variant that the code relies on.
    pub assumes: Variant,
    pub body: Body,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub enum Body {
    Cpu(Box<cpu::CpuCode>),
    Nvidia(nvidia::NvidiaCode),
    Ptx(nvidia::PtxCode),
}
