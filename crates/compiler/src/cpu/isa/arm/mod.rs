//! The levels of AArch64.

mod codegen_faults;
mod relocations;
#[cfg(test)]
mod tests;

use ferrule_binary::isa::arm::Level;

use crate::cpu::target::{Gather, Linking, VectorIsa};
use crate::llvm::{Builder, FloatPredicate, Value};

pub fn describe(level: Level) -> &'static VectorIsa {
    match level {
        Level::Neon => &NEON,
        Level::Neon82 => &NEON_82,
        Level::Sve128 => &SVE_128,
        Level::Sve256 => &SVE_256,
        Level::Sve512 => &SVE_512,
    }
}

const NEON: VectorIsa = VectorIsa {
    triple: "aarch64-unknown-linux-gnu",
    cpu: "generic",
    features: "+neon",
    vector_bytes: 16,
    vector_registers: 32,
    is_scalable: false,
    has_fma: true,
    has_fine_estimates: false,
    has_ordered_memory: false,
    // An index is scaled only by the size of what is accessed.
    max_address_scale: 4,
    has_mask_registers: false,
    least_masked_bytes: None,
    gather: None,
    permute: None,
    // These cores notice a stream of stores themselves.
    streaming: None,
    estimate_rsqrt: |_, builder, input| estimate_rsqrt(builder, input),
    select_conversions: |_, _| false,
    select_nan_fixes: None,
    avoid_codegen_faults: |_, function| codegen_faults::hide_minima(function),
    // The stub is `ldr x16, 8` and `br x16`.
    linking: Linking {
        stub: &[0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6],
        relocation: relocations::of,
    },
};

const NEON_82: VectorIsa = VectorIsa { features: "+neon,+lse,+fullfp16,+dotprod", ..NEON };

/// At this width LLVM compares with NEON, whose masks are vectors, and takes SVE only to load and store.
const SVE_128: VectorIsa = VectorIsa {
    features: "+neon,+lse,+fullfp16,+sve",
    is_scalable: true,
    least_masked_bytes: Some(1),
    ..NEON
};

const SVE_256: VectorIsa = VectorIsa {
    vector_bytes: 32,
    gather: Some(Gather { least_bytes: 4, load_cycles: 1.0, store_cycles: 1.5 }),
    avoid_codegen_faults: |_, function| codegen_faults::avoid_in_long_vectors(function, 256),
    ..SVE_128
};

const SVE_512: VectorIsa = VectorIsa {
    vector_bytes: 64,
    avoid_codegen_faults: |_, function| codegen_faults::avoid_in_long_vectors(function, 512),
    ..SVE_256
};

/// The instruction gives 8 bits, and one step of Newton's doubles them.
fn estimate_rsqrt(builder: &Builder, input: Value) -> Value {
    let (ty, lanes) = (input.ty(), input.ty().lanes());
    if lanes > 4 {
        let half = |first| {
            estimate_rsqrt(builder, builder.shuffle(input, input, first..first + lanes / 2))
        };
        return builder.shuffle(half(0), half(lanes / 2), 0..lanes);
    }
    let rough = builder.intrinsic("aarch64.neon.frsqrte", &[ty], &[input]);
    let step =
        builder.intrinsic("aarch64.neon.frsqrts", &[ty], &[builder.fmul(input, rough), rough]);
    // For zero and infinity the estimate is exact, and the step is no number.
    builder.select(
        builder.fcmp(FloatPredicate::LLVMRealUNO, step, step),
        rough,
        builder.fmul(rough, step),
    )
}
