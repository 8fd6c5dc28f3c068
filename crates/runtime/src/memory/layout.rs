//! Where the rows of a region lie within an object.

use std::fmt;
use std::ops::Range;

use crate::device::{Extent, Rows, Space};
use crate::{Result, ensure, error};

/// Rows never overlap each other, and lie in rising order.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Layout {
    pub offset: usize,
    pub extent: Extent,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Layout {
    pub fn linear(offset: usize, size: usize) -> Self {
        Self { offset, extent: [size, 1, 1], row_pitch: size, slice_pitch: size }
    }

    /// Rows that follow each other without gaps, unless a pitch other than 0 says so.
    pub fn pitched(extent: Extent, row_pitch: usize, slice_pitch: usize) -> Result<Self> {
        ensure!(!extent.contains(&0), CL_INVALID_VALUE, "the region is empty");
        let pitch = |given: usize, least: usize| {
            let enough = given == 0 || given >= least;
            ensure!(enough, CL_INVALID_VALUE, "the pitch {given} is less than {least}");
            Ok(given.max(least))
        };
        let row_pitch = pitch(row_pitch, extent[0])?;
        let slice_pitch = pitch(slice_pitch, row_pitch.saturating_mul(extent[1]))?;
        Ok(Self { offset: 0, extent, row_pitch, slice_pitch })
    }

    /// The arguments of the `*Rect` calls.
    pub fn rect(
        origin: [usize; 3],
        region: Extent,
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Self> {
        let layout = Self::pitched(region, row_pitch, slice_pitch)?;
        let whole_rows = layout.slice_pitch.is_multiple_of(layout.row_pitch);
        ensure!(whole_rows, CL_INVALID_VALUE, "the slice pitch is no multiple of the row pitch");
        let offset = layout.offset_of(origin);
        Ok(layout.shifted(offset.ok_or_else(|| error!(CL_INVALID_VALUE, "the origin overflows"))?))
    }

    fn offset_of(&self, [byte, row, slice]: [usize; 3]) -> Option<usize> {
        let (rows, slices) =
            (row.checked_mul(self.row_pitch)?, slice.checked_mul(self.slice_pitch)?);
        self.offset.checked_add(byte)?.checked_add(rows)?.checked_add(slices)
    }

    pub fn shifted(self, by: usize) -> Self {
        Self { offset: self.offset + by, ..self }
    }

    /// From the first byte to the last.
    pub fn checked_span(&self) -> Option<Range<usize>> {
        let [bytes, rows, slices] = self.extent;
        Some(self.offset..self.offset_of([bytes, rows - 1, slices - 1])?)
    }

    pub(crate) fn span(&self) -> Range<usize> {
        self.checked_span().expect("the layout has been checked")
    }

    pub(crate) fn has_gaps(&self) -> bool {
        self.span().len() != self.extent.iter().product::<usize>()
    }

    pub(crate) fn row_spans(self) -> impl Iterator<Item = Range<usize>> {
        let [bytes, rows, slices] = self.extent;
        (0..rows * slices).map(move |index| {
            let start =
                self.offset + index % rows * self.row_pitch + index / rows * self.slice_pitch;
            start..start + bytes
        })
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        if !meet(&self.span(), &other.span()) {
            return false;
        }
        let mut theirs = other.row_spans().peekable();
        self.row_spans().any(|ours| {
            while theirs.next_if(|row| row.end <= ours.start).is_some() {}
            theirs.peek().is_some_and(|row| meet(row, &ours))
        })
    }

    pub(crate) fn rows(&self, space: Space, base: u64) -> Rows {
        let Self { offset, row_pitch, slice_pitch, .. } = *self;
        Rows { space, address: base + offset as u64, row_pitch, slice_pitch }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.extent {
            [bytes, 1, 1] => write!(f, "a range of {bytes} bytes at {}", self.offset),
            extent => write!(f, "a region of {extent:?} at byte {}", self.offset),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_regions_overlap_only_where_they_share_a_byte() {
        let at = |x, y| Layout::rect([x, y, 0], [4, 3, 2], 10, 50).unwrap();
        assert!(!at(0, 0).overlaps(at(4, 0)));
        assert!(at(0, 0).overlaps(at(3, 2)));
        assert!(at(0, 0).overlaps(at(0, 3)), "the third row wraps into the next slice");
        assert!(at(0, 1).overlaps(at(8, 0)), "a row wraps into the next");
    }

    #[test]
    fn a_region_that_wraps_around_has_no_span() {
        assert_eq!(Layout::linear(usize::MAX - 15, 32).checked_span(), None);
        assert!(Layout::rect([0, usize::MAX, 0], [4, 1, 1], 0, 0).is_err());
    }
}
