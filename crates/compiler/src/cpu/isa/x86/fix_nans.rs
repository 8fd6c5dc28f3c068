//! Gives a NaN its fixed bits with one instruction of AVX-512, in place of a comparison and a blend.

use crate::llvm::{Builder, Type, Value};
use crate::lower::nan;

/// For `vfixupimm`: four bits for each class of input. Both kinds of NaN leave the destination as it is,
/// and all else replaces it.
const TABLE: i64 = 0x1111_1100;

pub fn select(function: Value) {
    for choice in function.instructions() {
        let Some(x) = nan::before_canonicalising(choice).filter(|x| has_instruction(x.ty())) else {
            continue;
        };
        let builder = Builder::before(choice);
        choice.replace(match x.ty().is_vector() {
            true => fix(&builder, x),
            false => {
                let whole = x.ty().vector(128 / x.ty().bits()).poison();
                let fixed = fix(&builder, builder.insert_element(whole, x, Value::i32(0)));
                builder.extract_element(fixed, Value::i32(0))
            }
        });
    }
}

fn has_instruction(ty: Type) -> bool {
    let bits = ty.scalar().bits() * ty.lanes();
    ty.scalar().bits() >= 32 && (!ty.is_vector() || bits >= 128 && bits.is_power_of_two())
}

fn fix(builder: &Builder, x: Value) -> Value {
    let (lanes, bits) = (x.ty().lanes(), x.ty().scalar().bits());
    if lanes * bits > 512 {
        let half = |first| fix(builder, builder.shuffle(x, x, first..first + lanes / 2));
        return builder.shuffle(half(0), half(lanes / 2), 0..lanes);
    }
    let table = Type::int(bits).vector(lanes).const_int(TABLE);
    let all = Type::int(lanes.max(8)).const_int(-1);
    let mut args = vec![x.ty().const_float(f64::NAN), x, table, Value::i32(0), all];
    args.extend((lanes * bits == 512).then(|| Value::i32(super::CURRENT_ROUNDING)));
    let precision = if bits == 32 { 's' } else { 'd' };
    builder.intrinsic(
        &format!("x86.avx512.mask.fixupimm.p{precision}.{}", lanes * bits),
        &[],
        &args,
    )
}
