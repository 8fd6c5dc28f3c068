//! Rounding to `half`, for the references of tests.

use half::f16;

/// `f16::from_f64` may round twice, so it is given only values that it keeps exactly.
pub fn nearest_half(value: f64) -> f16 {
    let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let unit = 2f64.powi(exponent.clamp(-14, 16) - 10);
    f16::from_f64((value / unit).round_ties_even() * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_bit_breaks_a_tie() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!(nearest_half(tie).to_bits(), 0x3c00);
        assert_eq!(nearest_half(tie.next_up()).to_bits(), 0x3c01);
    }
}
