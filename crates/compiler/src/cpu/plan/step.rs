//! The work-items that one step of a region runs.

use crate::cpu::target::VectorIsa;
use crate::cpu::tuning::step::{MAX_PARTS_OF_OPEN_ROW, MIN_WIDTH};

/// The most lanes in a step, whose mask must fit a 64-bit integer.
pub const MAX_LANES: u32 = 64;

/// A step has `rows * parts_per_row` *parts*, each a vector of `width` neighbours in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub width: u32,
    pub parts_per_row: u32,
    pub rows: u32,
}

impl Step {
    pub const SCALAR: Self = Self::single(1);

    pub const fn single(width: u32) -> Self {
        Self { width, parts_per_row: 1, rows: 1 }
    }

    /// Spreads up to `parts` along a row and then over rows, so that they divide the known extents.
    pub fn arrange(width: u32, parts: u32, extents: [Option<u32>; 2]) -> Self {
        let dividing = |count: u32, most: u32| most.min(1 << count.trailing_zeros());
        let [Some(columns), rows] = extents else {
            return Self { width, parts_per_row: parts.min(MAX_PARTS_OF_OPEN_ROW), rows: 1 };
        };
        let parts_per_row = dividing(columns.div_ceil(width), parts);
        Self {
            width,
            parts_per_row,
            rows: rows.map_or(1, |rows| dividing(rows, parts / parts_per_row)),
        }
    }

    pub fn parts(self) -> usize {
        (self.parts_per_row * self.rows) as usize
    }

    pub fn each_part(self) -> std::ops::Range<usize> {
        0..self.parts()
    }

    pub fn columns(self) -> u32 {
        self.width * self.parts_per_row
    }

    /// Whether a row of so many columns may end within a step.
    pub fn is_ragged(self, columns: Option<u32>) -> bool {
        columns.is_none_or(|columns| columns % self.columns() != 0)
    }

    pub fn lanes(self) -> u32 {
        self.columns() * self.rows
    }

    pub fn row(self, part: usize) -> usize {
        part / self.parts_per_row as usize
    }

    pub fn first_column(self, part: usize) -> u32 {
        part as u32 % self.parts_per_row * self.width
    }
}

/// The width for rows of this length; `None` if they are too short.
pub fn width_for(isa: &VectorIsa, columns: Option<u32>) -> Option<u32> {
    let width = columns.map_or(MAX_LANES, u32::next_power_of_two).min(isa.native_width());
    (width >= MIN_WIDTH).then_some(width)
}

/// The share of lanes that have a column.
pub fn filling(width: u32, columns: Option<u32>) -> f32 {
    columns.filter(|&it| it > 0).map_or(1.0, |it| it as f32 / it.next_multiple_of(width) as f32)
}
