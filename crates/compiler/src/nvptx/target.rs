//! What NVIDIA's GPUs, and LLVM's code generator for them, can do.

use std::mem::offset_of;
use std::sync::Once;

use anyhow::{Context, Result};
use ferrule_binary::abi::{LaunchHeader, MAX_GROUP_SIZE};
use ferrule_binary::code::Variant;
use ferrule_binary::code::nvidia::PtxTarget;
pub use ferrule_hw::WARP_SIZE;
use ferrule_hw::{Generation, HOPPER};

use super::tuning;
use crate::library::Flavour;
use crate::llvm::{self, Effort, Machine, Value};
use crate::lower::Traits;

/// What code is made for.
#[derive(Clone, Copy)]
pub struct Gpu {
    pub ptx: PtxTarget,
    /// `None` if libcuda drives it. That preempts any kernel, and assembles the code itself.
    pub direct: Option<&'static Generation>,
}

impl Gpu {
    pub fn direct(sm: u32) -> Result<Self> {
        let generation =
            Generation::with_sm(sm).with_context(|| format!("sm_{sm} is not driven directly"))?;
        Ok(Self {
            ptx: PtxTarget { sm, version: PtxTarget::LATEST_VERSION },
            direct: Some(generation),
        })
    }

    pub fn through_libcuda(ptx: PtxTarget) -> Self {
        Self { ptx, direct: None }
    }

    /// Whether one instruction finds the least value in a warp.
    pub fn has_reductions(self) -> bool {
        self.ptx.sm >= 80
    }

    /// Every GPU since Turing has as many registers as Hopper.
    pub fn max_registers(self, threads: u32) -> u32 {
        self.direct.unwrap_or(&HOPPER).multiprocessor.max_registers(threads)
    }
}

/// How PTX's special registers name the dimensions, as in `%tid.x`.
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// The assembler refuses more shared variables than this. Dynamic shared memory may be larger.
pub const STATIC_SHARED_BYTES: u64 = 48 << 10;

/// The code generator copies a value of at least this size in a loop.
pub const LONG_COPY_BYTES: u64 = 128;

/// Of one load or store.
pub const WIDEST_ACCESS_BYTES: u32 = 16;

pub const TRAITS: Traits = Traits {
    library: Flavour::Nvptx,
    sub_group_width: WARP_SIZE,
    has_lockstep_lanes: false,
    has_fma: true,
    has_half_fma: true,
    has_quicker_additions: false,
    has_fine_estimates: false,
    reciprocal_estimate: Some("nvvm.rcp.approx.ftz.f"),
    has_saturating_conversions: true,
    has_ordered_zeros: true,
    can_merge_groups: false,
    // Each loop needs a poll, and a thread can be suspended only in the kernel itself.
    can_call: false,
    has_quick_tier: false,
    emulates_suspension: false,
    // Until its address spaces are converted, a module does not suit this code generator.
    machine: None,
};

pub fn machine(PtxTarget { sm, version }: PtxTarget) -> Result<Machine> {
    // LLVM's options are global, but only this back end unrolls at level 3, which this one governs.
    static OPTIONS: Once = Once::new();
    OPTIONS.call_once(|| {
        llvm::set_option(&format!("-unroll-threshold-aggressive={}", tuning::FULL_UNROLL_COST));
        // A GPU has no library to convert a `long long`. The CPU gets the same results either way.
        llvm::set_option("-expand-fp-convert-bits=64");
    });
    Machine::new(
        "nvptx64-nvidia-cuda",
        &format!("sm_{sm}"),
        &format!("+ptx{version}"),
        Effort::Normal,
    )
}

/// If a call reads one dimension of a special register: the register's name, and the dimension.
pub fn special_register(call: Value) -> Option<(String, usize)> {
    let name = call.intrinsic()?;
    let (register, axis) = name.strip_prefix("nvvm.read.ptx.sreg.")?.split_once('.')?;
    Some((register.into(), AXES.iter().position(|&it| it == axis)?))
}

/// If a call reads an id, a number above all its results in launches that agree with `assumed`.
pub fn id_end(call: Value, assumed: &Variant) -> Option<u64> {
    let (register, axis) = special_register(call)?;
    let word = |offset: usize| assumed.known_word(offset as u32);
    let end = match register.as_str() {
        "tid" => word(offset_of!(LaunchHeader, local_size) + 4 * axis).or(Some(MAX_GROUP_SIZE)),
        "ctaid" if assumed.narrow => word(offset_of!(LaunchHeader, num_groups) + 8 * axis),
        _ => None,
    };
    end.map(u64::from)
}
