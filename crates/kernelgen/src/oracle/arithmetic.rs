//! The value of each operation on one lane.

use super::{Illegal, Result, require};
use crate::language::{Atomic, Math, Relation, Scalar};

pub fn math(op: Math, ty: Scalar, operands: [u64; 3]) -> Result<u64> {
    if ty.is_float() { on_floats(op, ty, operands) } else { on_integers(op, ty, operands) }
}

fn on_integers(op: Math, ty: Scalar, bits: [u64; 3]) -> Result<u64> {
    use Math::*;
    let [a, b, c] = bits.map(|bits| ty.to_integer(bits));
    let (width, count) = (ty.bits(), bits[1] as u32 & (ty.bits() - 1));
    let saturated = |value: i128| value.clamp(ty.least(), ty.greatest());
    if matches!(op, Divide | Remainder) {
        require(b != 0 && (a, b) != (ty.least(), -1), Illegal::Overflow)?;
    }
    let exact = match op {
        Add => a + b,
        Subtract => a - b,
        Multiply => a.wrapping_mul(b),
        Divide => a / b,
        Remainder => a % b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => require(a >= 0, Illegal::Overflow).map(|()| a << count)?,
        ShiftRight => a >> count,
        Negate => -a,
        Complement => !a,
        Min => a.min(b),
        Max => a.max(b),
        Clamp => require(b <= c, Illegal::Unspecified).map(|()| a.clamp(b, c))?,
        AbsDiff => (a - b).abs(),
        AddSat => saturated(a + b),
        SubSat => saturated(a - b),
        MadSat => saturated(a.saturating_mul(b).saturating_add(c)),
        Hadd => (a + b) >> 1,
        Rhadd => (a + b + 1) >> 1,
        MulHi => a.wrapping_mul(b) >> width,
        Rotate => {
            let shifted = u128::from(bits[0]) << count;
            return Ok((shifted | shifted >> width) as u64 & ty.mask());
        }
        Clz => (bits[0].leading_zeros() - (64 - width)).into(),
        Ctz => bits[0].trailing_zeros().min(width).into(),
        Popcount => bits[0].count_ones().into(),
        Bitselect => a & !c | b & c,
        _ => return Err(Illegal::Malformed),
    };
    require(!ty.is_signed() || exact == saturated(exact), Illegal::Overflow)?;
    Ok(ty.encode_integer(exact))
}

/// A double has so many more bits than a float that rounding twice does no harm, except in `fma`.
fn on_floats(op: Math, ty: Scalar, bits: [u64; 3]) -> Result<u64> {
    use Math::*;
    let [a, b, c] = bits.map(|bits| ty.to_float(bits));
    if matches!(op, Fmin | Fmax) {
        require(a != b || bits[0] == bits[1], Illegal::Unspecified)?;
    }
    Ok(ty.encode_float(match op {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Divide => a / b,
        Negate => -a,
        Fabs => a.abs(),
        Floor => a.floor(),
        Ceil => a.ceil(),
        Trunc => a.trunc(),
        Rint => a.round_ties_even(),
        Round => a.round(),
        Sqrt => a.sqrt(),
        Fma if ty == Scalar::Float => (a as f32).mul_add(b as f32, c as f32).into(),
        Fma => a.mul_add(b, c),
        // Compilers differ over signalling NaNs, and may drop the arithmetic that would quieten one.
        Fmin | Fmax if a.is_nan() || b.is_nan() => return Err(Illegal::Unspecified),
        Fmin => a.min(b),
        Fmax => a.max(b),
        Copysign => require(!b.is_nan(), Illegal::Unspecified).map(|()| a.copysign(b))?,
        _ => return Err(Illegal::Malformed),
    }))
}

pub fn compare(relation: Relation, ty: Scalar, a: u64, b: u64) -> bool {
    let order = match ty.is_float() {
        true => ty.to_float(a).partial_cmp(&ty.to_float(b)),
        false => Some(ty.to_integer(a).cmp(&ty.to_integer(b))),
    };
    order.map_or(relation == Relation::Unequal, |order| match relation {
        Relation::Equal => order.is_eq(),
        Relation::Unequal => order.is_ne(),
        Relation::Less => order.is_lt(),
        Relation::AtMost => order.is_le(),
        Relation::Greater => order.is_gt(),
        Relation::AtLeast => order.is_ge(),
    })
}

pub fn convert(from: Scalar, to: Scalar, saturates: bool, bits: u64) -> Result<u64> {
    if from.is_float() && to.is_float() {
        return Ok(to.encode_float(from.to_float(bits)));
    }
    let value = if from.is_float() { from.to_float(bits) as i128 } else { from.to_integer(bits) };
    let nearest = value.clamp(to.least(), to.greatest());
    if from.is_float() && !saturates {
        require(value == nearest && !from.is_nan(bits), Illegal::Overflow)?;
    }
    Ok(to.encode_integer(if saturates { nearest } else { value }))
}

/// What an atomic operation leaves in memory.
pub fn update(op: Atomic, ty: Scalar, old: u64, [first, second]: [u64; 2]) -> Result<u64> {
    let (op, ty) = match op {
        Atomic::Xchg => return Ok(first),
        Atomic::Cmpxchg => return Ok(if old == first { second } else { old }),
        Atomic::Add => (Math::Add, ty.unsigned()),
        Atomic::Sub => (Math::Subtract, ty.unsigned()),
        Atomic::Min => (Math::Min, ty),
        Atomic::Max => (Math::Max, ty),
        Atomic::And => (Math::And, ty),
        Atomic::Or => (Math::Or, ty),
        Atomic::Xor => (Math::Xor, ty),
    };
    math(op, ty, [old, first, 0])
}
