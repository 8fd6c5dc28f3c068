//! OpenCL C's scalar types, and their values on the host.

use ferrule_ult::nearest_half;
use half::f16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

use Scalar::*;

pub const INTEGERS: &[Scalar] = &[Char, Uchar, Short, Ushort, Int, Uint, Long, Ulong];
pub const REALS: &[Scalar] = &[Half, Float, Double];

/// Holds any value of any scalar type exactly.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

impl Number {
    pub fn integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Real(value) => value as i128,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

impl Scalar {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn size(self) -> usize {
        match self {
            Char | Uchar => 1,
            Short | Ushort | Half => 2,
            Int | Uint | Float => 4,
            Long | Ulong | Double => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    pub fn is_real(self) -> bool {
        REALS.contains(&self)
    }

    pub fn signed(self) -> Self {
        [Char, Short, Int, Long][self.size().ilog2() as usize]
    }

    pub fn unsigned(self) -> Self {
        [Uchar, Ushort, Uint, Ulong][self.size().ilog2() as usize]
    }

    /// The least and the greatest value of an integer type.
    pub fn limits(self) -> (i128, i128) {
        let count = 1 << self.bits();
        if self == self.signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// The bits after the point and the greatest exponent of a floating-point type.
    pub fn format(self) -> (i32, i32) {
        match self {
            Half => (10, 15),
            Float => (23, 127),
            _ => (52, 1023),
        }
    }

    /// The spacing of this type's numbers at `value`.
    pub fn ulp(self, value: f64) -> f64 {
        let (mantissa, greatest) = self.format();
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        f64::from(exponent.clamp(1 - greatest, greatest) - mantissa).exp2()
    }

    /// The value that the type's low `bits` stand for.
    pub fn decode(self, bits: u64) -> Number {
        match self {
            Half => Number::Real(f16::from_bits(bits as u16).into()),
            Float => Number::Real(f32::from_bits(bits as u32).into()),
            Double => Number::Real(f64::from_bits(bits)),
            _ => {
                let (least, _) = self.limits();
                Number::Integer((i128::from(bits) - least).rem_euclid(1 << self.bits()) + least)
            }
        }
    }

    /// Reals are rounded to nearest, and integers wrap.
    pub fn encode(self, number: Number) -> u64 {
        match (self, number) {
            (Half, _) => nearest_half(number.real()).to_bits().into(),
            (Float, _) => (number.real() as f32).to_bits().into(),
            (Double, _) => number.real().to_bits(),
            (_, Number::Integer(value)) => value as u64,
            (_, Number::Real(value)) => value as i128 as u64,
        }
    }

    pub fn round(self, number: Number) -> Number {
        self.decode(self.encode(number))
    }

    pub fn write(self, numbers: &[Number]) -> Vec<u8> {
        let bytes = |&number| self.encode(number).to_le_bytes().into_iter().take(self.size());
        numbers.iter().flat_map(bytes).collect()
    }

    pub fn read(self, bytes: &[u8]) -> Vec<Number> {
        let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        bytes.chunks(self.size()).map(|bytes| self.decode(bits(bytes))).collect()
    }
}
