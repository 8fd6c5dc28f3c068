//! Numbers a launch's groups, and turns a range of numbers back into calls of the kernel's code.
//!
//! The pool shares out *units*, each of one or a few groups with consecutive numbers. The code takes a
//! *line*: groups that differ only in their id along its leading dimension.

use std::ops::Range;

use ferrule_binary::code::cpu::dimension_order;

pub struct GroupOrder {
    groups: [u64; 3],
    /// Groups are numbered in this order of dimensions.
    dimensions: [usize; 3],
    /// Enough to fill the code's vectors, however finely the pool shares out units.
    groups_per_unit: u64,
}

impl GroupOrder {
    pub fn new(
        groups: [u32; 3],
        local_size: [u32; 3],
        leading: usize,
        step_columns: u32,
        threads: u32,
    ) -> Self {
        let (groups, dimensions) = (groups.map(u64::from), dimension_order(leading));
        let mut order = Self { groups, dimensions, groups_per_unit: 1 };
        let filling = u64::from(step_columns / local_size[leading]);
        if filling > 1 {
            let share = order.group_count() / u64::from(threads);
            order.groups_per_unit = filling.min(groups[leading]).min(share).max(1);
        }
        order
    }

    fn group_count(&self) -> u64 {
        self.groups.into_iter().fold(1, u64::saturating_mul)
    }

    pub fn units(&self) -> u64 {
        self.group_count().div_ceil(self.groups_per_unit)
    }

    pub fn groups_per_unit(&self) -> u64 {
        self.groups_per_unit
    }

    /// Passes the groups of `units` to `run` as lines along `leading`, in the form of a `GroupFn`'s
    /// arguments. `leading` differs from the first dimension of the numbering if the launch has
    /// switched to other code since it began.
    pub fn each_line(&self, units: Range<u64>, leading: usize, mut run: impl FnMut([u32; 4])) {
        let end = units.end.saturating_mul(self.groups_per_unit).min(self.group_count());
        let start = units.start * self.groups_per_unit;
        if leading != self.dimensions[0] {
            return self.each_line_across(start..end, leading, run);
        }
        // A line may be a single group, so this loop avoids a division for each line.
        let [columns, rows, _] = self.dimensions.map(|dimension| self.groups[dimension]);
        let ids = self.ids(start);
        let ([mut first, mut row, mut plane], mut left) =
            (self.dimensions.map(|dimension| ids[dimension]), end - start);
        while left > 0 {
            let count = left.min(columns - first);
            run([first, first + count, row, plane].map(|id| id as u32));
            (first, left) = (0, left - count);
            (row, plane) = if row + 1 < rows { (row + 1, plane) } else { (0, plane + 1) };
        }
    }

    fn each_line_across(&self, groups: Range<u64>, leading: usize, mut run: impl FnMut([u32; 4])) {
        let before = self.dimensions.iter().take_while(|&&dimension| dimension != leading);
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
        for dimension in self.dimensions {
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
            let order = GroupOrder::new([5, 7, 3], [2, 1, 4], planned, step_columns as u32, 2);
            for cut in 0..order.units() {
                let mut runs = [[[0; 3]; 7]; 5];
                for units in [0..cut, cut..order.units()] {
                    order.each_line(units, leading, |[first, end, row, plane]| {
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
