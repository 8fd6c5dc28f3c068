//! The processor's estimates of a reciprocal and a reciprocal square root.

use ferrule_binary::code::X86Level;

use crate::llvm::{Builder, Type, Value};
use crate::lower::primitive;

#[derive(Clone, Copy)]
pub struct Estimate {
    instruction: &'static str,
}

impl Estimate {
    pub fn called_by(call: Value) -> Option<Self> {
        match call.callee()?.name().as_str() {
            primitive::ESTIMATE_RECIP => Some(Self { instruction: "rcp" }),
            primitive::ESTIMATE_RSQRT => Some(Self { instruction: "rsqrt" }),
            _ => None,
        }
    }

    /// A level uses one kind of instruction at all widths, so that they agree bit for bit.
    pub fn apply(self, builder: &Builder, level: X86Level, input: Value) -> Value {
        let (ty, name) = (input.ty(), self.instruction);
        if !ty.is_vector() {
            return builder.extract_element(
                self.apply(builder, level, builder.splat(input, 4)),
                Value::i32(0),
            );
        }
        let (lanes, bits) = (ty.lanes(), ty.lanes() * 32);
        if bits > level.vector_bytes() * 8 {
            let half = |first| {
                self.apply(builder, level, builder.shuffle(input, input, first..first + lanes / 2))
            };
            return builder.shuffle(half(0), half(lanes / 2), 0..lanes);
        }
        if level == X86Level::Avx512 {
            let all = Type::int(lanes.max(8)).const_int(-1);
            return builder.intrinsic(
                &format!("x86.avx512.{name}14.ps.{bits}"),
                &[],
                &[input, ty.zero(), all],
            );
        }
        let name = if lanes == 8 {
            format!("x86.avx.{name}.ps.256")
        } else {
            format!("x86.sse.{name}.ps")
        };
        builder.intrinsic(&name, &[], &[input])
    }
}
