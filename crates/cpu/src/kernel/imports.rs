//! The functions that kernels call: the driver's, and those for operations which a processor lacks.

use ferrule_binary::code::cpu::{MEMORY_FUNCTION, PRINT_FUNCTION};
use half::f16;

/// Defines `arithmetic(name)` over functions that have the names of C's library and of its compilers'.
macro_rules! arithmetic_functions {
    ($($name:ident($($arg:ident),*): $from:ty => $to:ty = $body:expr;)*) => {
        fn arithmetic(name: &str) -> Option<*const ()> {
            $(extern "C" fn $name($($arg: $from),*) -> $to { $body })*
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}

arithmetic_functions! {
    ceil(x): f64 => f64 = libm::ceil(x);
    ceilf(x): f32 => f32 = libm::ceilf(x);
    floor(x): f64 => f64 = libm::floor(x);
    floorf(x): f32 => f32 = libm::floorf(x);
    fma(x, y, z): f64 => f64 = libm::fma(x, y, z);
    fmaf(x, y, z): f32 => f32 = libm::fmaf(x, y, z);
    fmax(x, y): f64 => f64 = libm::fmax(x, y);
    fmaxf(x, y): f32 => f32 = libm::fmaxf(x, y);
    fmin(x, y): f64 => f64 = libm::fmin(x, y);
    fminf(x, y): f32 => f32 = libm::fminf(x, y);
    fmod(x, y): f64 => f64 = libm::fmod(x, y);
    fmodf(x, y): f32 => f32 = libm::fmodf(x, y);
    rint(x): f64 => f64 = libm::rint(x);
    rintf(x): f32 => f32 = libm::rintf(x);
    round(x): f64 => f64 = libm::round(x);
    roundf(x): f32 => f32 = libm::roundf(x);
    roundeven(x): f64 => f64 = libm::roundeven(x);
    roundevenf(x): f32 => f32 = libm::roundevenf(x);
    trunc(x): f64 => f64 = libm::trunc(x);
    truncf(x): f32 => f32 = libm::truncf(x);
    // A `long long` has 128 bits.
    __divti3(x, y): i128 => i128 = x.checked_div(y).unwrap_or(x);
    __modti3(x, y): i128 => i128 = x.checked_rem(y).unwrap_or(0);
    __udivti3(x, y): u128 => u128 = x.checked_div(y).unwrap_or(x);
    __umodti3(x, y): u128 => u128 = x.checked_rem(y).unwrap_or(0);
    __fixsfti(x): f32 => i128 = x as i128;
    __fixdfti(x): f64 => i128 = x as i128;
    __fixunssfti(x): f32 => u128 = x as u128;
    __fixunsdfti(x): f64 => u128 = x as u128;
    __floattisf(x): i128 => f32 = x as f32;
    __floattidf(x): i128 => f64 = x as f64;
    __floatuntisf(x): u128 => f32 = x as f32;
    __floatuntidf(x): u128 => f64 = x as f64;
}

// A half travels in the low bits of the register that a float would use.
extern "C" fn half_to_float(half: f32) -> f32 {
    f16::from_bits(half.to_bits() as u16).to_f32()
}

extern "C" fn float_to_half(value: f32) -> f32 {
    f32::from_bits(f16::from_f32(value).to_bits().into())
}

extern "C" fn double_to_half(value: f64) -> f32 {
    // Rounding to odd first keeps the second rounding right.
    let near = value as f32;
    let is_inexact = f64::from(near) != value && !value.is_nan();
    let toward_zero = near.to_bits() - u32::from(is_inexact && f64::from(near).abs() > value.abs());
    float_to_half(f32::from_bits(toward_zero | u32::from(is_inexact)))
}

pub fn address(name: &str) -> Option<u64> {
    let function = match name {
        MEMORY_FUNCTION => super::registry::memory_at as *const (),
        PRINT_FUNCTION => ferrule_runtime::printf::print_record as *const (),
        "memcpy" => libc::memcpy as *const (),
        "memmove" => libc::memmove as *const (),
        "memset" => libc::memset as *const (),
        "__extendhfsf2" => half_to_float as *const (),
        "__truncsfhf2" => float_to_half as *const (),
        "__truncdfhf2" => double_to_half as *const (),
        "nearbyint" => arithmetic("rint")?,
        "nearbyintf" => arithmetic("rintf")?,
        _ => arithmetic(name)
            .or_else(|| super::check::import(name))
            .or_else(|| ferrule_runtime::device_enqueue::imports::named(name))?,
    };
    Some(function as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_a_double_just_past_a_tie_then_the_half_rounds_away() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(double_to_half(tie).to_bits(), 0x3c00);
        assert_eq!(double_to_half(tie + 2f64.powi(-50)).to_bits(), 0x3c01);
        assert_eq!(double_to_half(-1e300).to_bits(), 0xfc00);
    }
}
