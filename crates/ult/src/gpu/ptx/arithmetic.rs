//! The instructions that compute a value from others. Estimates are exact here.

use std::cmp::Ordering;

use half::f16;

use super::parse::{Instruction, Type};
use crate::nearest_half;

impl Type {
    fn cut(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.bits))
    }

    /// Extended as its sign asks.
    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits;
        if self.kind == 's' {
            (((bits << spare) as i64) >> spare).into()
        } else {
            self.cut(bits).into()
        }
    }

    fn float(self, bits: u64) -> f64 {
        match self.bits {
            16 => f16::from_bits(bits as u16).to_f64(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    fn rounded(self, value: f64) -> u64 {
        match self.bits {
            16 => nearest_half(value).to_bits().into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

/// `name` is the instruction's, or the operation of an atomic.
pub fn compute(instruction: &Instruction, name: &str, sources: [u64; 4]) -> u64 {
    let ty = instruction.types[0];
    let one = |sources| match (name, ty.kind) {
        ("selp", _) => select(sources),
        ("cvt", _) => convert(instruction, sources[0]),
        ("setp", _) => compare(instruction, ty, sources).into(),
        (_, 'f') => float(name, ty, sources),
        _ => integer(instruction, name, ty, sources),
    };
    if !ty.is_pair {
        return one(sources);
    }
    let (low, high) = match name {
        "cvt" => ([sources[1]; 4], sources),
        _ => (sources, sources.map(|pair| pair >> 16)),
    };
    ty.cut(one(low)) | ty.cut(one(high)) << 16
}

fn select([yes, no, condition, _]: [u64; 4]) -> u64 {
    if condition & 1 != 0 { yes } else { no }
}

fn integer(instruction: &Instruction, name: &str, ty: Type, sources: [u64; 4]) -> u64 {
    let ([a, b, c, _], bits) = (sources.map(|source| ty.integer(source)), ty.bits);
    let (pair, count) =
        (ty.cut(sources[1]) << 32 | ty.cut(sources[0]), (sources[1] as u32).min(bits));
    let field = |length: u64| (1i128 << (length & 0xff).min(bits.into())) - 1;
    let product = || a.wrapping_mul(b) >> if instruction.has("hi") { bits } else { 0 };
    let result = match name {
        "add" => a + b,
        "sub" => a - b,
        "mul" => product(),
        "mad" => product().wrapping_add(sources[2].into()),
        "div" => a.checked_div(b).unwrap_or(-1),
        "rem" => a.checked_rem(b).unwrap_or(a),
        "sad" => (a - b).abs() + c,
        "abs" => a.abs(),
        "neg" => -a,
        "min" => a.min(b),
        "max" => a.max(b),
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "not" => !a,
        "lop3" => {
            let pick = |value: i128, is_set: bool| if is_set { value } else { !value };
            let rows = (0..8).filter(|row| sources[3] >> row & 1 != 0);
            rows.map(|row| pick(a, row & 4 != 0) & pick(b, row & 2 != 0) & pick(c, row & 1 != 0))
                .sum()
        }
        "exch" => b,
        "cas" => {
            if a == b {
                c
            } else {
                a
            }
        }
        "shl" => a << count,
        "shr" => a >> count,
        "popc" => a.count_ones().into(),
        "clz" => (a.leading_zeros() - (128 - bits)).into(),
        "brev" => (sources[0].reverse_bits() >> (64 - bits)).into(),
        "shf" => {
            let count = if instruction.has("wrap") { c & 31 } else { c.min(32) };
            (if instruction.has("l") { pair << count >> 32 } else { pair >> count }).into()
        }
        "bfe" => {
            let (mask, found) = (field(sources[2]), a >> (sources[1] & 0xff).min(bits.into()));
            if ty.kind == 's' && found & (mask + 1) >> 1 != 0 {
                found | !mask
            } else {
                found & mask
            }
        }
        "bfi" => {
            let place = (sources[2] & 0xff).min(bits.into());
            b & !(field(sources[3]) << place) | (a & field(sources[3])) << place
        }
        "prmt" if instruction.modifiers.len() == 1 => {
            let byte = |index: u32| {
                let choice = c >> (4 * index);
                let byte = (pair >> (8 * (choice & 7))) as i8;
                i128::from((if choice & 8 != 0 { byte >> 7 } else { byte }) as u8) << (8 * index)
            };
            (0..4).map(byte).sum()
        }
        _ => panic!("unknown: {instruction:?}"),
    };
    assert!(!instruction.has("cc") && !instruction.has("sat"), "unknown: {instruction:?}");
    result as u64
}

fn float(name: &str, ty: Type, sources: [u64; 4]) -> u64 {
    let ([a, b, c, _], sign) = (sources.map(|source| ty.float(source)), 1 << (ty.bits - 1));
    ty.rounded(match name {
        "neg" => return sources[0] ^ sign,
        "abs" => return sources[0] & !sign,
        "copysign" => return sources[0] & sign | sources[1] & !sign,
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "fma" if ty.bits == 32 => (a as f32).mul_add(b as f32, c as f32).into(),
        "fma" => a.mul_add(b, c),
        "rcp" => a.recip(),
        "sqrt" => a.sqrt(),
        "rsqrt" => a.sqrt().recip(),
        "ex2" => a.exp2(),
        "lg2" => a.log2(),
        "min" | "max" if a.is_nan() || b.is_nan() => a.min(b),
        "min" => std::cmp::min_by(a, b, f64::total_cmp),
        "max" => std::cmp::max_by(a, b, f64::total_cmp),
        _ => panic!("unknown: {name} of floats"),
    })
}

fn compare(instruction: &Instruction, ty: Type, [a, b, ..]: [u64; 4]) -> bool {
    let test = instruction.modifiers[0].as_str();
    let order = if ty.kind == 'f' {
        ty.float(a).partial_cmp(&ty.float(b))
    } else {
        Some(ty.integer(a).cmp(&ty.integer(b)))
    };
    order.map_or(test.ends_with('u') || test == "nan", |order: Ordering| {
        match test.trim_end_matches('u') {
            "eq" => order.is_eq(),
            "ne" => order.is_ne(),
            "lt" | "lo" => order.is_lt(),
            "le" | "ls" => order.is_le(),
            "gt" | "hi" => order.is_gt(),
            "ge" | "hs" => order.is_ge(),
            _ => test == "num",
        }
    })
}

fn convert(instruction: &Instruction, source: u64) -> u64 {
    let [to, from] = instruction.types[..] else { panic!("unknown: {instruction:?}") };
    let rounding = instruction.modifiers[0].as_str();
    assert!(
        !["rz", "rm", "rp"].contains(&rounding) && !instruction.has("sat"),
        "unknown: {instruction:?}"
    );
    let whole = match rounding {
        "rzi" => f64::trunc,
        "rni" => f64::round_ties_even,
        "rmi" => f64::floor,
        "rpi" => f64::ceil,
        _ => std::convert::identity,
    };
    match (to.kind, from.kind) {
        ('f', 'f') => to.rounded(whole(from.float(source))),
        ('f', _) if to.bits == 32 => (from.integer(source) as f32).to_bits().into(),
        ('f', _) => to.rounded(from.integer(source) as f64),
        (_, 'f') => {
            let least = if to.kind == 's' { -1 << (to.bits - 1) } else { 0 };
            (whole(from.float(source)) as i128).clamp(least, least + (1 << to.bits) - 1) as u64
        }
        _ => to.integer(from.integer(source) as u64) as u64,
    }
}
