//! Copies and fills of any shape, in the terms of a copy engine: lines of one length.

use ferrule_hw::UpperFirst;
use ferrule_hw::copy::{Component, LaunchDma, SetLines, SetRemap, Transfer};
use ferrule_runtime::Result;
use ferrule_runtime::device::{CopyOp, Extent, FillOp, Rows, Space};

use super::Channel;
use crate::common::pieces::{byte_count, packed, pieces};

/// The widest element that a fill can write.
const ELEMENT_BYTES: usize = 8;

/// Both sides are within the GPU's reach.
pub fn copy(channel: &mut Channel, op: CopyOp, first: Transfer) -> Result<()> {
    transfer(channel, op, first, None)
}

/// A small copy from unpinned host memory, whose source travels inside the command.
#[derive(Clone, Copy)]
pub struct InlineCopy(CopyOp);

impl InlineCopy {
    const MOST_BYTES: usize = 32 << 10;

    pub fn suits(op: &CopyOp) -> bool {
        byte_count(op.extent) <= Self::MOST_BYTES && op.extent[2] == 1
    }

    /// # Safety
    /// The source is host memory that stays readable for as long as the result is used.
    pub unsafe fn new(op: CopyOp) -> Self {
        Self(op)
    }

    pub fn extent(&self) -> Extent {
        self.0.extent
    }
}

/// Copies the source as it is now.
pub fn copy_inline(channel: &mut Channel, InlineCopy(op): InlineCopy) -> Result<()> {
    channel.make_room()?;
    let from = packed(Space::Device, channel.ring.allocate(byte_count(op.extent)), op.extent);
    for row in 0..op.extent[1] {
        let address = op.from.row_address(row, 0) as *const u8;
        // SAFETY: the maker of an `InlineCopy` vouches for its source.
        let bytes = unsafe { std::slice::from_raw_parts(address, op.extent[0]) };
        channel.ring.write(from.row_address(row, 0), bytes);
    }
    for piece in pieces(CopyOp { from, ..op }, usize::MAX).iter() {
        push_lines(channel, piece, Transfer::NonPipelined, None);
    }
    Ok(())
}

pub fn fill(channel: &mut Channel, op: &FillOp) -> Result<()> {
    let FillOp { to, extent: [width, height, depth], ref pattern } = *op;
    let mut fill = |to, extent, element| {
        let op = CopyOp { from: to, to, extent };
        transfer(channel, op, Transfer::NonPipelined, Some(element))
    };
    if pattern.len() <= ELEMENT_BYTES {
        let alignment = to.address as usize | to.row_pitch | to.slice_pitch | width;
        let bytes = 1 << (alignment | ELEMENT_BYTES).trailing_zeros();
        return fill(to, op.extent, element(pattern, bytes.max(pattern.len())));
    }
    // Each part of a wide pattern is a column of short lines.
    let columns = Rows { row_pitch: pattern.len(), slice_pitch: to.row_pitch, ..to };
    for (offset, part) in (0..).step_by(ELEMENT_BYTES).zip(pattern.chunks(ELEMENT_BYTES)) {
        for slice in 0..depth {
            let column = Rows { address: to.row_address(0, slice) + offset, ..columns };
            fill(
                column,
                [ELEMENT_BYTES, width / pattern.len(), height],
                element(part, ELEMENT_BYTES),
            )?;
        }
    }
    Ok(())
}

fn transfer(
    channel: &mut Channel,
    op: CopyOp,
    mut order: Transfer,
    element: Option<SetRemap>,
) -> Result<()> {
    for piece in pieces(op, usize::MAX).iter() {
        channel.make_room()?;
        push_lines(channel, piece, order, element);
        order = Transfer::Pipelined;
    }
    Ok(())
}

fn push_lines(channel: &mut Channel, piece: CopyOp, transfer: Transfer, element: Option<SetRemap>) {
    let [mut length, count, _] = piece.extent;
    if let Some(element) = element {
        length /=
            ((element.component_bytes_minus_one + 1) * (element.components_minus_one + 1)) as usize;
        channel.push(element);
    }
    let pitch = |rows: Rows| if count > 1 { rows.row_pitch as u32 } else { 0 };
    channel.push(SetLines {
        from: UpperFirst(piece.from.address),
        to: UpperFirst(piece.to.address),
        from_pitch: pitch(piece.from),
        to_pitch: pitch(piece.to),
        length: length as u32,
        count: count as u32,
    });
    channel.launch_copy(LaunchDma {
        transfer,
        from_pitch_layout: true,
        to_pitch_layout: true,
        multi_line: count > 1,
        remap: element.is_some(),
        ..Default::default()
    });
}

/// An element of `bytes` bytes that repeats the pattern.
fn element(pattern: &[u8], bytes: usize) -> SetRemap {
    let word = |start: usize| {
        u32::from_le_bytes(std::array::from_fn(|index| pattern[(start + index) % pattern.len()]))
    };
    SetRemap {
        constant_a: word(0),
        constant_b: word(4),
        x: Component::ConstantA,
        y: Component::ConstantB,
        component_bytes_minus_one: bytes.min(4) as u32 - 1,
        components_minus_one: u32::from(bytes == ELEMENT_BYTES),
    }
}
