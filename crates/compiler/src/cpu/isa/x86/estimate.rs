//! The processor's estimate of a reciprocal square root.

use crate::cpu::target::VectorIsa;
use crate::llvm::{Builder, Type, Value};

/// A level uses one kind of instruction at all widths, so that they agree bit for bit.
pub fn rsqrt(isa: &VectorIsa, builder: &Builder, input: Value) -> Value {
    let ty = input.ty();
    if !ty.is_vector() {
        return builder
            .extract_element(rsqrt(isa, builder, builder.splat(input, 4)), Value::i32(0));
    }
    let (lanes, bits) = (ty.lanes(), ty.lanes() * 32);
    if bits > isa.vector_bytes * 8 {
        let half =
            |first| rsqrt(isa, builder, builder.shuffle(input, input, first..first + lanes / 2));
        return builder.shuffle(half(0), half(lanes / 2), 0..lanes);
    }
    if isa.has_fine_estimates {
        let all = Type::int(lanes.max(8)).const_int(-1);
        return builder.intrinsic(
            &format!("x86.avx512.rsqrt14.ps.{bits}"),
            &[],
            &[input, ty.zero(), all],
        );
    }
    builder.intrinsic(
        if lanes == 8 { "x86.avx.rsqrt.ps.256" } else { "x86.sse.rsqrt.ps" },
        &[],
        &[input],
    )
}
