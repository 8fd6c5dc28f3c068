//! The functions that LLVM calls for operations which a processor lacks.

use ferrule_binary::code::x86::{MEMORY_FUNCTION, PRINT_FUNCTION, REPORT_FUNCTION, ReportFn};
use half::f16;

/// Defines `math(name)` over functions of the `libm` crate, which have C's names.
macro_rules! math_functions {
    ($($name:ident($($arg:ident),*): $ty:ty;)*) => {
        fn math(name: &str) -> Option<*const ()> {
            $(extern "C" fn $name($($arg: $ty),*) -> $ty { libm::$name($($arg),*) })*
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}

math_functions! {
    ceil(x): f64; ceilf(x): f32;
    floor(x): f64; floorf(x): f32;
    fma(x, y, z): f64; fmaf(x, y, z): f32;
    fmax(x, y): f64; fmaxf(x, y): f32;
    fmin(x, y): f64; fminf(x, y): f32;
    fmod(x, y): f64; fmodf(x, y): f32;
    rint(x): f64; rintf(x): f32;
    round(x): f64; roundf(x): f32;
    roundeven(x): f64; roundevenf(x): f32;
    trunc(x): f64; truncf(x): f32;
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
        REPORT_FUNCTION => super::faults::report as ReportFn as *const (),
        MEMORY_FUNCTION => super::directory::memory_at as *const (),
        PRINT_FUNCTION => ferrule_runtime::printf::print_record as *const (),
        "memcpy" => libc::memcpy as *const (),
        "memmove" => libc::memmove as *const (),
        "memset" => libc::memset as *const (),
        "__extendhfsf2" => half_to_float as *const (),
        "__truncsfhf2" => float_to_half as *const (),
        "__truncdfhf2" => double_to_half as *const (),
        "nearbyint" => math("rint")?,
        "nearbyintf" => math("rintf")?,
        _ => math(name)?,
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
