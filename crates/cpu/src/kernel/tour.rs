//! The order in which a launch's groups are dealt out, and the lines of them that code runs.

use std::ops::Range;

use ferrule_binary::code::cpu::dimension_order;

pub struct Tour {
    groups: [u64; 3],
    /// Groups are numbered in this order of dimensions.
    order: [usize; 3],
    /// The groups in a unit: enough to fill a step, however finely the pool shares out units.
    bundle: u64,
}

impl Tour {
    pub fn new(
        groups: [u32; 3],
        local_size: [u32; 3],
        leading: usize,
        step_columns: u32,
        threads: u32,
    ) -> Self {
        let (groups, order) = (groups.map(u64::from), dimension_order(leading));
        let mut tour = Self { groups, order, bundle: 1 };
        let filling = u64::from(step_columns / local_size[leading]);
        if filling > 1 {
            let share = tour.group_count() / u64::from(threads);
            tour.bundle = filling.min(groups[leading]).min(share).max(1);
        }
        tour
    }

    fn group_count(&self) -> u64 {
        self.groups.into_iter().fold(1, u64::saturating_mul)
    }

    pub fn units(&self) -> u64 {
        self.group_count().div_ceil(self.bundle)
    }

    pub fn groups_a_unit(&self) -> u64 {
        self.bundle
    }

    /// Passes the groups of `units` to `run` as lines along `leading`, in the form of a `GroupFn`'s
    /// arguments. That is not the tour's first dimension if the code has changed during the launch.
    pub fn each_line(&self, units: Range<u64>, leading: usize, mut run: impl FnMut([u32; 4])) {
        let end = units.end.saturating_mul(self.bundle).min(self.group_count());
        let start = units.start * self.bundle;
        if leading != self.order[0] {
            return self.each_line_across(start..end, leading, run);
        }
        // Lines may be one group long, so nothing is divided for each.
        let [columns, rows, _] = self.order.map(|dimension| self.groups[dimension]);
        let ids = self.ids(start);
        let ([mut first, mut row, mut plane], mut left) =
            (self.order.map(|dimension| ids[dimension]), end - start);
        while left > 0 {
            let count = left.min(columns - first);
            run([first, first + count, row, plane].map(|id| id as u32));
            (first, left) = (0, left - count);
            (row, plane) = if row + 1 < rows { (row + 1, plane) } else { (0, plane + 1) };
        }
    }

    fn each_line_across(&self, groups: Range<u64>, leading: usize, mut run: impl FnMut([u32; 4])) {
        let before = self.order.iter().take_while(|&&dimension| dimension != leading);
        let pitch: u64 = before.map(|&dimension| self.groups[dimension]).product();
        let (sheet, Range { mut start, end }) = (pitch * self.groups[leading], groups);
        while start < end {
            let stop = end.min(start - start % sheet + sheet);
            for first in start..stop.min(start + pitch) {
                let ids = self.ids(first);
                let [along, row, plane] = dimension_order(leading).map(|dimension| ids[dimension]);
                run([along, along + (stop - first).div_ceil(pitch), row, plane].map(|id| id as u32));
            }
            start = stop;
        }
    }

    fn ids(&self, mut number: u64) -> [u64; 3] {
        let mut ids = [0; 3];
        for dimension in self.order {
            let count = self.groups[dimension];
            (number, ids[dimension]) = (number / count, number % count);
        }
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_any_two_directions_and_any_cut_then_each_group_runs_once() {
        for (planned, leading, step_columns) in (0..18).map(|n| (n % 3, n / 3 % 3, 1 + n / 9 * 7)) {
            let tour = Tour::new([5, 7, 3], [2, 1, 4], planned, step_columns as u32, 2);
            for cut in 0..tour.units() {
                let mut runs = [[[0; 3]; 7]; 5];
                for units in [0..cut, cut..tour.units()] {
                    tour.each_line(units, leading, |[first, end, row, plane]| {
                        for along in first..end {
                            let mut ids = [0; 3];
                            for (dimension, id) in
                                dimension_order(leading).into_iter().zip([along, row, plane])
                            {
                                ids[dimension] = id as usize;
                            }
                            runs[ids[0]][ids[1]][ids[2]] += 1;
                        }
                    });
                }
                assert_eq!(runs, [[[1; 3]; 7]; 5]);
            }
        }
    }
}
