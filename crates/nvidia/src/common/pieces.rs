//! Cuts a copy into pieces that a copy engine can do: lines of one length.

use ferrule_runtime::device::{CopyOp, Extent, Rows, Space};

/// The longest line and the largest pitch of one transfer.
const MOST_LINE_BYTES: usize = 1 << 30;
/// An engine takes long over many short lines, and gives way to others only between transfers.
const MOST_LINES: usize = 1 << 15;

/// Up to this size a copy is quicker done than handed to a thread.
const SMALL_BYTES: usize = 128 << 10;

/// Cuts a copy into pieces that one transfer can do, which move at most `most_bytes` each.
pub fn pieces(op: CopyOp, most_bytes: usize) -> Pieces {
    let [width, height, _] = op.extent;
    let piece_width = width.min(most_bytes).min(MOST_LINE_BYTES);
    let is_steep = op.from.row_pitch.max(op.to.row_pitch) > MOST_LINE_BYTES;
    let piece_height =
        if is_steep { 1 } else { (most_bytes / piece_width).min(height).min(MOST_LINES) };
    Pieces { op, piece_width, piece_height }
}

#[derive(Clone, Copy)]
pub struct Pieces {
    op: CopyOp,
    piece_width: usize,
    piece_height: usize,
}

impl Pieces {
    fn counts(&self) -> Extent {
        let [width, height, depth] = self.op.extent;
        [width.div_ceil(self.piece_width), height.div_ceil(self.piece_height), depth]
    }

    pub fn get(&self, index: usize) -> Option<CopyOp> {
        let ([across, down, depth], [width, height, _]) = (self.counts(), self.op.extent);
        let (x, y) = (index % across * self.piece_width, index / across % down * self.piece_height);
        let z = index / across / down;
        let moved = |rows: Rows| Rows { address: rows.row_address(y, z) + x as u64, ..rows };
        (z < depth).then(|| CopyOp {
            from: moved(self.op.from),
            to: moved(self.op.to),
            extent: [self.piece_width.min(width - x), self.piece_height.min(height - y), 1],
        })
    }

    pub fn iter(self) -> impl Iterator<Item = CopyOp> {
        (0..).map_while(move |index| self.get(index))
    }
}

pub fn byte_count(extent: Extent) -> usize {
    extent.iter().product()
}

/// Rows of `extent` that follow each other without gaps.
pub fn packed(space: Space, address: u64, extent: Extent) -> Rows {
    Rows { space, address, row_pitch: extent[0], slice_pitch: extent[0] * extent[1] }
}

pub fn is_small(op: &CopyOp) -> bool {
    byte_count(op.extent) <= SMALL_BYTES
}
