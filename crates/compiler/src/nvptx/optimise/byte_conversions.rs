//! `convert-bytes`: makes a float of a byte by a permute and an addition, which run at four times the rate
//! of the conversion that the assembler would choose.
//!
//! ```text
//! (float)(x >> 8 & 0xff)    =>    as_float(0x4b000000 | byte 1 of x) - 0x1p23f
//! ```
//!
//! Needs: to follow LLVM's optimiser. Linear in the kernel.

use crate::llvm::{Builder, Opcode, Type, Value};

/// The float 2^23, whose last place is worth 1.
const MAGIC: u32 = 0x4b00_0000;

pub fn expand(function: Value) {
    let conversions = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMUIToFP));
    for conversion in conversions.filter(|conversion| conversion.ty().scalar() == Type::f32()) {
        let (source, ty) = (conversion.operand(0), conversion.ty());
        let bytes = (0..ty.lanes()).map(|lane| byte_of(lane_of(source, lane)?));
        let Some(bytes) = bytes.collect::<Option<Vec<_>>>() else { continue };
        let builder = Builder::before(conversion);
        let mut result = ty.poison();
        for (lane, (whole, byte)) in (0..).zip(bytes) {
            let word = builder.resize_unsigned(whole, Type::i32());
            let bits = builder.intrinsic(
                "nvvm.prmt",
                &[],
                &[word, Value::i32(MAGIC), Value::i32(0x7440 | byte)],
            );
            let offset = Type::f32().const_float(-f64::from(f32::from_bits(MAGIC)));
            let float = builder.fadd(builder.bitcast(bits, Type::f32()), offset);
            result = if ty.is_vector() {
                builder.insert_element(result, float, Value::i32(lane))
            } else {
                float
            };
        }
        conversion.replace(result);
    }
}

/// A scalar itself, or the lane of a vector that was put together from scalars.
fn lane_of(mut value: Value, lane: u32) -> Option<Value> {
    while value.ty().is_vector() {
        let index = value.is(Opcode::LLVMInsertElement).then(|| value.operand(2).as_uint())??;
        value = value.operand(u32::from(index == lane.into()));
    }
    Some(value)
}

/// The integer of which `value` is one byte, and the byte's index.
fn byte_of(value: Value) -> Option<(Value, u32)> {
    let with_constant = |value: Value, opcode| {
        let applies = value.is(opcode) && value.ty() == Type::i32();
        applies.then(|| Some((value.operand(0), value.operand(1).as_uint()?)))?
    };
    let shifted = |word: Value| match with_constant(word, Opcode::LLVMLShr) {
        Some((whole, bits @ (8 | 16 | 24))) => (whole, bits as u32 / 8),
        _ => (word, 0),
    };
    match with_constant(value, Opcode::LLVMAnd) {
        Some((word, 0xff)) => Some(shifted(word)),
        _ if value.ty() == Type::i8() => Some((value, 0)),
        _ => Some(shifted(value)).filter(|(_, byte)| *byte == 3),
    }
}
