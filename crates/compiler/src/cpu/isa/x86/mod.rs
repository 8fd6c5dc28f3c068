//! The levels of x86-64.

mod codegen_faults;
mod convert;
mod estimate;
mod fix_nans;
#[cfg(test)]
mod tests;

use ferrule_binary::isa::x86::Level;
use object::elf;

use crate::cpu::target::{Gather, Linking, Permute, Relocation, Streaming, VectorIsa, distance_32};
use crate::llvm::{Builder, Value};

/// `_MM_FROUND_CUR_DIRECTION`
const CURRENT_ROUNDING: u32 = 4;

pub fn describe(level: Level) -> &'static VectorIsa {
    match level {
        Level::Sse2 => &SSE2,
        Level::Sse4 => &SSE4,
        Level::Avx2 => &AVX2,
        Level::Avx512 => &AVX512,
        Level::Avx512Vbmi => &AVX512_VBMI,
    }
}

const SSE2: VectorIsa = VectorIsa {
    triple: "x86_64-unknown-linux-gnu",
    cpu: "x86-64",
    // `bextr` takes one cycle on AMD's processors, and on Intel's no more than a shift and a mask.
    features: "-prefer-256-bit,+fast-bextr",
    vector_bytes: 16,
    vector_registers: 16,
    is_scalable: false,
    has_fma: false,
    has_fine_estimates: false,
    has_ordered_memory: true,
    max_address_scale: 8,
    has_mask_registers: false,
    least_masked_bytes: None,
    gather: None,
    permute: None,
    streaming: Some(Streaming { least_bytes: 16, fence: store_fence }),
    estimate_rsqrt: estimate::rsqrt,
    select_conversions: convert::drop_guards,
    select_nan_fixes: None,
    avoid_codegen_faults: |_, _| {},
    // The stub is `jmp [rip + 2]` and two `int3`.
    linking: Linking { stub: &[0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc], relocation },
};

const SSE4: VectorIsa = VectorIsa { cpu: "x86-64-v2", ..SSE2 };

const AVX2: VectorIsa = VectorIsa {
    cpu: "x86-64-v3",
    vector_bytes: 32,
    has_fma: true,
    least_masked_bytes: Some(4),
    ..SSE4
};

const AVX512: VectorIsa = VectorIsa {
    cpu: "x86-64-v4",
    vector_bytes: 64,
    vector_registers: 32,
    has_fine_estimates: true,
    has_mask_registers: true,
    least_masked_bytes: Some(1),
    gather: Some(Gather { least_bytes: 4, load_cycles: 0.8, store_cycles: 1.5 }),
    permute: Some(Permute { sources: 2, cycles: 0.2, emit: permute_512 }),
    select_nan_fixes: Some(fix_nans::select),
    avoid_codegen_faults: codegen_faults::avoid_in_avx512,
    ..AVX2
};

const AVX512_VBMI: VectorIsa = VectorIsa {
    features: "-prefer-256-bit,+fast-bextr,\
        +avx512vbmi,+avx512vbmi2,+avx512vnni,+avx512bitalg,+avx512vpopcntdq,+gfni",
    ..AVX512
};

fn store_fence(builder: &Builder) {
    builder.intrinsic("x86.sse.sfence", &[], &[]);
}

fn permute_512(builder: &Builder, registers: &[Value], indices: Value) -> Value {
    match *registers {
        [low, high] => builder.intrinsic("x86.avx512.vpermi2var.d.512", &[], &[low, indices, high]),
        _ => builder.intrinsic("x86.avx512.permvar.si.512", &[], &[registers[0], indices]),
    }
}

fn relocation(kind: u32) -> Option<Relocation> {
    match kind {
        elf::R_X86_64_64 => Some(Relocation::Absolute),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => Some(Relocation::InWord(distance_32)),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            Some(Relocation::SlotInWord(distance_32))
        }
        _ => None,
    }
}
