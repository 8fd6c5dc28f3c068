//! The blocks that run a launch's groups.

use std::sync::atomic::{AtomicBool, Ordering};

use ferrule_binary::code::nvidia::{Coarseness, Grouping, Trailer};

/// Coarse blocks pay once they fill the GPU this many times, and so does a change of direction.
const LEAST_WAVES: u32 = 2;

/// Large launches go forwards and backwards in turn. So each starts with the data that the one before
/// has left in the cache.
#[derive(Default)]
pub struct Direction {
    was_forwards: AtomicBool,
}

/// The grid, and the trailer that tells the code of it. The GPU holds `resident` blocks at once.
#[inline]
pub fn plan(
    groups: [u32; 3],
    grouping: Grouping,
    resident: u32,
    direction: &Direction,
) -> ([u32; 3], Trailer) {
    let (mut grid, mut trailer) = (groups, Trailer::default());
    let least = u64::from(LEAST_WAVES * resident);
    let is_large = |grid: [u32; 3]| grid.into_iter().map(u64::from).product::<u64>() >= least;
    if !is_large(grid) {
        return (grid, trailer);
    }
    let Coarseness { groups: factor, axis } = grouping.coarseness;
    let mut coarse = grid;
    coarse[axis as usize] /= factor;
    if factor > 1 && is_large(coarse) {
        trailer.coarse = coarse[axis as usize];
        grid[axis as usize] -= trailer.coarse * (factor - 1);
    }
    let is_backwards = grouping.is_reversible && direction.was_forwards.load(Ordering::Relaxed);
    direction.was_forwards.store(!is_backwards, Ordering::Relaxed);
    if is_backwards {
        trailer.first_block = grid.map(|count| 1_u32.wrapping_sub(count));
    }
    (grid, trailer)
}

#[test]
fn large_launches_change_direction_and_small_ones_do_not_count() {
    let grouping = Grouping { coarseness: Coarseness { groups: 4, axis: 1 }, is_reversible: true };
    let direction = Direction::default();
    for (rows, blocks, coarse, first) in
        [(42, 12, 10, [0; 3]), (4, 4, 0, [0; 3]), (42, 12, 10, [-2, -11, 0]), (8, 8, 0, [0; 3])]
    {
        let (grid, trailer) = plan([3, rows, 1], grouping, 10, &direction);
        assert_eq!((grid, trailer.coarse), ([3, blocks, 1], coarse));
        assert_eq!(trailer.first_block.map(u32::cast_signed), first);
    }
}
