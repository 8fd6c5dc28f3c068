//! Scalar types. A value is its bits, extended with zeros to 64.

use ferrule_ult::nearest_half;
use half::f16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

use Scalar::*;

impl Scalar {
    pub fn integer(size: usize, is_signed: bool) -> Scalar {
        let kinds = if is_signed { [Char, Short, Int, Long] } else { [UChar, UShort, UInt, ULong] };
        kinds[size.ilog2() as usize]
    }

    pub fn size(self) -> usize {
        match self {
            Char | UChar => 1,
            Short | UShort | Half => 2,
            Int | UInt | Float => 4,
            Long | ULong | Double => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Half | Float | Double)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Char | Short | Int | Long)
    }

    pub fn signed(self) -> Scalar {
        Scalar::integer(self.size(), true)
    }

    pub fn unsigned(self) -> Scalar {
        Scalar::integer(self.size(), false)
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn least(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    pub fn greatest(self) -> i128 {
        self.least() + i128::from(self.mask())
    }

    pub fn to_integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        if self.is_signed() { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
    }

    pub fn to_float(self, bits: u64) -> f64 {
        match self {
            Half => f16::from_bits(bits as u16).to_f64(),
            Float => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.is_float() && self.to_float(bits).is_nan()
    }

    /// An integer type wraps, and a floating one rounds to nearest.
    pub fn encode_integer(self, value: i128) -> u64 {
        match self {
            Float => (value as f32).to_bits().into(),
            Half | Double => self.encode_float(value as f64),
            _ => value as u64 & self.mask(),
        }
    }

    pub fn encode_float(self, value: f64) -> u64 {
        match self {
            Half => nearest_half(value).to_bits().into(),
            Float => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn read(self, bytes: &[u8]) -> u64 {
        bytes[..self.size()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn write(self, bytes: &mut [u8], bits: u64) {
        bytes[..self.size()].copy_from_slice(&bits.to_le_bytes()[..self.size()]);
    }
}
