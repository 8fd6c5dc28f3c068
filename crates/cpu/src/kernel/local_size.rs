//! The local size for a launch that names none.

/// Enough work-items for the widest step. Neighbouring groups run as one loop, so more gain nothing.
const FULL_GROUP: u32 = 64;

/// Smaller groups would leave lanes empty.
const LEAST_GROUP: u32 = 16;

/// The rows that a step takes where a kernel reads along one dimension and writes along another.
const TILE_ROWS: u32 = 8;

/// Groups for each thread, so that uneven work still spreads.
const GROUPS_A_THREAD: u64 = 4;

/// The result divides `global`: partial groups would need code of their own.
pub fn suggest(global: [u64; 3], max_group_size: u32, threads: u32) -> [u32; 3] {
    let items = global.into_iter().fold(1u64, u64::saturating_mul);
    let share = items / (GROUPS_A_THREAD * u64::from(threads));
    // A handful of work-items may be long tasks, each worth a thread.
    let least = if items <= u64::from(threads.max(LEAST_GROUP / 2)) { 1 } else { LEAST_GROUP };
    let mut room = (share.clamp(least.into(), FULL_GROUP.into()) as u32).min(max_group_size);
    let mut local = global.map(|extent| {
        let divides = |size: &u32| extent.is_multiple_of((*size).into());
        let whole_vectors = Some(1 << room.ilog2().min(extent.trailing_zeros()))
            .filter(|&size| size >= LEAST_GROUP);
        let size = whole_vectors.or_else(|| (1..=room).rev().find(divides)).unwrap_or(1);
        room = if extent > u64::from(FULL_GROUP) && size < LEAST_GROUP { 1 } else { room / size };
        size
    });
    let tile = local[0] * TILE_ROWS * local[2];
    if local[1] < TILE_ROWS
        && global[1].is_multiple_of(TILE_ROWS.into())
        && u64::from(tile) <= share.min(max_group_size.into())
    {
        local[1] = TILE_ROWS;
    }
    local
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_any_range_then_the_size_divides_it_and_fits() {
        for x in (1..300).chain([4096, 1 << 33]) {
            for (y, limit) in [(1, 1024), (7, 1024), (64, 4), (1080, 1)] {
                let size = suggest([x, y, 3], limit, 8);
                assert!(size.iter().product::<u32>() <= limit);
                assert!(
                    [x, y, 3].iter().zip(size).all(|(extent, size)| extent % u64::from(size) == 0)
                );
            }
        }
    }

    #[test]
    fn given_a_large_range_then_groups_hold_whole_vectors() {
        assert_eq!(suggest([1 << 20, 1, 1], 1024, 64), [64, 1, 1]);
        assert_eq!(suggest([1200, 800, 1], 1024, 2), [16, 8, 1]);
    }

    #[test]
    fn given_as_many_items_as_threads_then_each_is_a_group() {
        assert_eq!(suggest([32, 1, 1], 1024, 32), [1, 1, 1]);
    }
}
