//! Drops the guards of conversions from float or double to int, for an instruction that does the same.

use super::CURRENT_ROUNDING;
use crate::cpu::target::VectorIsa;
use crate::llvm::{Builder, FloatPredicate, Opcode, Type, Value};

const INT_END: f64 = 2_147_483_648.0;

/// Returns whether any guard has lost a use.
pub fn drop_guards(isa: &VectorIsa, function: Value) -> bool {
    let mut has_changed = false;
    for conversion in function.instructions() {
        if let Some(x) = guarded_float(conversion) {
            conversion.replace(truncate(isa, &Builder::before(conversion), x));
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
    let matches = [Type::f32(), Type::f64()].contains(&x.ty().scalar())
        && (!x.ty().is_vector() || x.ty().lanes() >= 4 && x.ty().lanes().is_power_of_two())
        && choice.operand(2).as_float() == Some(-INT_END)
        && test.float_predicate() == FloatPredicate::LLVMRealOLT
        && test.operand(1).as_float() == Some(INT_END)
        && (size == x || size.intrinsic().as_deref() == Some("fabs") && size.operand(0) == x);
    matches.then_some(x)
}

fn truncate(isa: &VectorIsa, builder: &Builder, x: Value) -> Value {
    let (lanes, bytes) = (x.ty().lanes(), x.ty().scalar().bits() / 8);
    let precision = if bytes == 4 { 's' } else { 'd' };
    let call = |name: String, args: &[Value]| builder.intrinsic(&name, &[], args);
    match lanes * bytes {
        _ if lanes == 1 => {
            let whole = x.ty().vector(16 / bytes).poison();
            let name = if bytes == 4 { "x86.sse.cvttss2si" } else { "x86.sse2.cvttsd2si" };
            call(name.into(), &[builder.insert_element(whole, x, Value::i32(0))])
        }
        size if size > isa.vector_bytes => {
            let half =
                |first| truncate(isa, builder, builder.shuffle(x, x, first..first + lanes / 2));
            builder.shuffle(half(0), half(lanes / 2), 0..lanes)
        }
        16 => {
            let four = call(format!("x86.sse2.cvttp{precision}2dq"), &[x]);
            builder.shuffle(four, four, 0..lanes)
        }
        32 => call(format!("x86.avx.cvtt.p{precision}2dq.256"), &[x]),
        _ => {
            let (unused, all) = (Type::i32().vector(lanes).zero(), Type::int(lanes).const_int(-1));
            let name = format!("x86.avx512.mask.cvttp{precision}2dq.512");
            call(name, &[x, unused, all, Value::i32(CURRENT_ROUNDING)])
        }
    }
}
