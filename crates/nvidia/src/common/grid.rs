//! The blocks that run a launch's groups.

use ferrule_binary::code::nvidia::Trailer;

/// Coarse blocks pay once they fill the GPU this many times.
const LEAST_WAVES: u32 = 2;

/// The grid, and the trailer that tells the code of it. The GPU holds `resident` blocks at once.
#[inline]
pub fn plan(groups: [u32; 3], coarse_groups: u32, resident: u32) -> ([u32; 3], Trailer) {
    let [across, down, deep] = groups;
    let coarse = across / coarse_groups;
    let total = u64::from(coarse) * u64::from(down) * u64::from(deep);
    let pays = coarse_groups > 1 && total >= u64::from(LEAST_WAVES * resident);
    let coarse = if pays { coarse } else { 0 };
    ([across - coarse * (coarse_groups - 1), down, deep], Trailer { coarse, ..Trailer::default() })
}
