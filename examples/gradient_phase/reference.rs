//! The gradient phase as the host computes it.

use std::f64::consts::PI;

/// What `unsigned_phase` should write.
pub fn unsigned_phase(gx: f64, gy: f64) -> u8 {
    let angle = gy.atan2(gx).to_degrees();
    (if angle < 0.0 { angle + 180.0 } else { angle }) as u8
}

/// What `signed_phase` should write.
pub fn signed_phase(gx: f64, gy: f64) -> u8 {
    let half_turns = gy.atan2(gx) / PI;
    (128.0 * half_turns.rem_euclid(2.0)).round() as u32 as u8
}

/// Rounding may move a pixel by one step, which for a full turn includes from 255 to 0.
pub fn agrees(got: u8, expected: u8) -> bool {
    got.wrapping_sub(expected).wrapping_add(1) <= 2
}
