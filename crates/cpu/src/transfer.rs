//! Copies and fills, in pieces that threads can share.

use std::ops::Range;

use ferrule_runtime::device::{CopyOp, Extent, FillOp, Rows};

use crate::arch::streaming::{self, BLOCK};

/// A multiple of every pattern.
const PIECE: usize = 16 << 10;

/// Cuts a region into pieces of at most one row.
#[derive(Clone, Copy)]
pub struct Pieces {
    extent: Extent,
    per_row: usize,
    /// Whether stores go past the cache, where the data would not stay anyway.
    streaming: bool,
}

impl Pieces {
    pub fn new(extent: Extent, cache_size: u64) -> Self {
        let large = extent.iter().product::<usize>() as u64 >= cache_size / 2;
        let streaming = large && extent[0] >= 8 * BLOCK && streaming::can_write_blocks();
        Self { extent, per_row: extent[0].div_ceil(PIECE), streaming }
    }

    pub fn count(&self) -> u64 {
        (self.per_row * self.extent[1] * self.extent[2]) as u64
    }

    pub fn nanos_each(&self) -> f32 {
        4.0 + (self.extent[0] / self.per_row) as f32 / 32.0
    }

    /// Calls `visit` with each stretch of a row: its address in any [`Rows`], and its length.
    fn each(&self, pieces: Range<u64>, mut visit: impl FnMut(&dyn Fn(&Rows) -> *mut u8, usize)) {
        let (mut piece, end) = (pieces.start as usize, pieces.end as usize);
        let (line, mut first) = (piece / self.per_row, piece % self.per_row);
        let (mut row, mut slice) = (line % self.extent[1], line / self.extent[1]);
        while piece < end {
            let count = (self.per_row - first).min(end - piece);
            let bytes = first * PIECE..((first + count) * PIECE).min(self.extent[0]);
            visit(&|rows| (rows.row_address(row, slice) as usize + bytes.start) as _, bytes.len());
            (piece, first, row) = (piece + count, 0, row + 1);
            if row == self.extent[1] {
                (row, slice) = (0, slice + 1);
            }
        }
        if self.streaming {
            streaming::fence();
        }
    }

    /// # Safety
    /// The op has this extent, and its memory is valid.
    pub unsafe fn copy(&self, op: &CopyOp, pieces: Range<u64>) {
        self.each(pieces, |address_in, length| {
            let (from, to) = (address_in(&op.from), address_in(&op.to));
            // SAFETY: the caller's promise; `streaming` implies `can_write_blocks`.
            unsafe {
                match self.streaming {
                    true => streaming::write_blocks(to, length, |offset| from.add(offset)),
                    false => to.copy_from(from, length),
                }
            }
        });
    }

    /// # Safety
    /// As for [`Self::copy`].
    pub unsafe fn fill(&self, op: &FillOp, pieces: Range<u64>) {
        // Twice a block, so that one can begin at any phase.
        let mask = op.pattern.len() - 1;
        let blocks: [u8; 2 * BLOCK] = std::array::from_fn(|index| op.pattern[index & mask]);
        let is_one_byte = op.pattern.iter().all(|&byte| byte == blocks[0]);
        self.each(pieces, |address_in, length| {
            let to = address_in(&op.to);
            // SAFETY: the caller's promise; `streaming` implies `can_write_blocks`.
            unsafe {
                if self.streaming {
                    streaming::write_blocks(to, length, |offset| {
                        blocks.as_ptr().add(offset % BLOCK)
                    });
                } else if is_one_byte {
                    to.write_bytes(blocks[0], length);
                } else {
                    let whole = length / BLOCK * BLOCK;
                    for offset in (0..whole).step_by(BLOCK) {
                        to.add(offset).copy_from_nonoverlapping(blocks.as_ptr(), BLOCK);
                    }
                    to.add(whole).copy_from_nonoverlapping(blocks.as_ptr(), length - whole);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use ferrule_runtime::device::Space;

    use super::*;

    #[test]
    fn copies_and_fills_touch_exactly_their_rows_however_they_are_cut() {
        for (width, skew, cache) in
            [(8, 0, 1 << 30), (40_000, 3, 1 << 30), (40_000, 3, 0), (1032, 77, 0)]
        {
            let (extent, row_pitch) = ([width, 3, 2], width + 24);
            let rows = |bytes: *const u8| Rows {
                space: Space::Host,
                address: bytes as u64 + skew,
                row_pitch,
                slice_pitch: 4 * row_pitch,
            };
            let source: Vec<u8> = (0..9 * row_pitch).map(|index| (index % 251) as u8).collect();
            let (mut copied, mut filled) = (vec![255; source.len()], vec![255; source.len()]);
            let copy =
                CopyOp { from: rows(source.as_ptr()), to: rows(copied.as_mut_ptr()), extent };
            let fill = FillOp { to: rows(filled.as_mut_ptr()), extent, pattern: (0..8).collect() };
            let pieces = Pieces::new(extent, cache);
            for part in [0..1, 1..5, 5..pieces.count()] {
                // SAFETY: the rows lie within the vectors.
                unsafe {
                    pieces.copy(&copy, part.clone());
                    pieces.fill(&fill, part);
                }
            }
            for index in 0..source.len() {
                let place =
                    index.checked_sub(skew as usize).map(|at| (at / row_pitch, at % row_pitch));
                let column =
                    place.filter(|&(row, x)| x < width && row < 7 && row != 3).map(|at| at.1);
                assert_eq!(copied[index], column.map_or(255, |_| source[index]));
                assert_eq!(filled[index], column.map_or(255, |x| x as u8 % 8));
            }
        }
    }
}
