//! Drops the guards of conversions from float to int, for an instruction that does the same.

use ferrule_binary::code::X86Level;

use crate::llvm::{Builder, FloatPredicate, Opcode, Type, Value};

const INT_END: f64 = 2_147_483_648.0;

/// `_MM_FROUND_CUR_DIRECTION`
const CURRENT_ROUNDING: u32 = 4;

/// Returns whether any guard has lost a use.
pub fn drop_guards(function: Value, level: X86Level) -> bool {
    let mut has_changed = false;
    for conversion in function.instructions() {
        if let Some(x) = guarded_float(conversion) {
            conversion.replace(truncate(&Builder::before(conversion), level, x));
            has_changed = true;
        }
    }
    has_changed
}

/// The `x` of `(int)(fabs(x) < 0x1p31f ? x : -0x1p31f)`.
fn guarded_float(conversion: Value) -> Option<Value> {
    let is_to_int = conversion.is(Opcode::LLVMFPToSI) && conversion.ty().scalar() == Type::i32();
    let choice = is_to_int.then(|| conversion.operand(0)).filter(|it| it.is(Opcode::LLVMSelect))?;
    let (test, x) =
        (Some(choice.operand(0)).filter(|it| it.is(Opcode::LLVMFCmp))?, choice.operand(1));
    let size = test.operand(0);
    let matches = x.ty().scalar() == Type::f32()
        && (!x.ty().is_vector() || x.ty().lanes() >= 4 && x.ty().lanes().is_power_of_two())
        && choice.operand(2).as_float() == Some(-INT_END)
        && test.float_predicate() == FloatPredicate::LLVMRealOLT
        && test.operand(1).as_float() == Some(INT_END)
        && (size == x || size.intrinsic().as_deref() == Some("fabs") && size.operand(0) == x);
    matches.then_some(x)
}

fn truncate(builder: &Builder, level: X86Level, x: Value) -> Value {
    match x.ty().lanes() {
        1 => {
            let lowest = builder.insert_element(x.ty().vector(4).poison(), x, Value::i32(0));
            builder.intrinsic("x86.sse.cvttss2si", &[], &[lowest])
        }
        lanes if 4 * lanes > level.vector_bytes() => {
            let half =
                |first| truncate(builder, level, builder.shuffle(x, x, first..first + lanes / 2));
            builder.shuffle(half(0), half(lanes / 2), 0..lanes)
        }
        4 => builder.intrinsic("x86.sse2.cvttps2dq", &[], &[x]),
        8 => builder.intrinsic("x86.avx.cvtt.ps2dq.256", &[], &[x]),
        lanes => {
            let (unused, all) = (Type::i32().vector(lanes).zero(), Type::int(lanes).const_int(-1));
            builder.intrinsic(
                "x86.avx512.mask.cvttps2dq.512",
                &[],
                &[x, unused, all, Value::i32(CURRENT_ROUNDING)],
            )
        }
    }
}
