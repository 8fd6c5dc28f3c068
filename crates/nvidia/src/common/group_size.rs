//! The local size for a launch that names none.

use ferrule_hw::WARP_SIZE;

/// Large enough to hide the cost of starting a block, and small enough to pack an SM well.
const BEST: u32 = 256;

/// With `uniform` the result divides `global`.
pub fn suggest(global: [u64; 3], uniform: bool, max_block: [u32; 3], sm_count: u32) -> [u32; 3] {
    // A small range gets smaller blocks, so that it reaches more SMs.
    let items = global.into_iter().fold(1, u64::saturating_mul);
    let best = 1 << (items / u64::from(sm_count)).clamp(WARP_SIZE.into(), BEST.into()).ilog2();
    if global[0].is_multiple_of(best.into()) || (global[0] > best.into() && !uniform) {
        return [best, 1, 1];
    }
    let sizes = |axis: usize, room: u32| {
        let most = global[axis].min(room.min(max_block[axis]).into()) as u32;
        (1..=most).filter(move |&size| global[axis].is_multiple_of(size.into()))
    };
    let mut found = (0.0, [1; 3]);
    for x in sizes(0, max_block[0]) {
        for y in sizes(1, (2 * best / x).max(1)) {
            let z = sizes(2, best / (x * y)).next_back().unwrap_or(1);
            let score = score(x, x * y * z, best);
            if score >= found.0 {
                found = (score, [x, y, z]);
            }
        }
    }
    found.1
}

/// Favours full warps, a size near the best, and rows long enough to coalesce.
fn score(row: u32, threads: u32, best: u32) -> f32 {
    let fullness = threads as f32 / threads.next_multiple_of(WARP_SIZE) as f32;
    let distance = (threads as f32 / best as f32).log2().abs();
    let coalescing = row as f32 / (row + 4) as f32;
    fullness * coalescing / (1.0 + 0.1 * distance * distance)
}

#[test]
fn suggestions_divide_the_range_and_fill_warps() {
    let suggest = |global, uniform| suggest(global, uniform, ferrule_hw::HOPPER.max_block, 132);
    assert_eq!(suggest([1024, 1, 1], true), [32, 1, 1]);
    assert_eq!(suggest([1 << 20, 3, 1], true), [256, 1, 1]);
    assert_eq!(suggest([100_003, 1, 1], false), [256, 1, 1]);
    assert_eq!(suggest([100_003, 1, 1], true), [1, 1, 1]);
    assert_eq!(suggest([8, 8, 6400], true), [8, 8, 4]);
    for width in 1..600 {
        let global = [width, 3 * width + 1, 100];
        let local = suggest(global, true);
        assert!((0..3).all(|axis| global[axis].is_multiple_of(local[axis].into())));
        assert!(
            local.iter().product::<u32>() <= 1024 && local[2] <= ferrule_hw::HOPPER.max_block[2]
        );
    }
}
