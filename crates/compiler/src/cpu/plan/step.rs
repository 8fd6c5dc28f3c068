//! The work-items that one step of a region runs.

use ferrule_binary::isa::x86::Level as X86Level;

use crate::analysis::Graph;
use crate::llvm::Opcode;

/// The most lanes in a step: the bits of a register.
pub const MAX_LANES: u32 = 64;

/// The fewest lanes that are worth a vector.
const MIN_WIDTH: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub width: u32,
    pub chunks: u32,
    pub rows: u32,
}

impl Step {
    pub const SCALAR: Self = Self::single(1);

    pub const fn single(width: u32) -> Self {
        Self { width, chunks: 1, rows: 1 }
    }

    pub fn parts(self) -> usize {
        (self.chunks * self.rows) as usize
    }

    pub fn each_part(self) -> std::ops::Range<usize> {
        0..self.parts()
    }

    pub fn columns(self) -> u32 {
        self.width * self.chunks
    }

    pub fn lanes(self) -> u32 {
        self.columns() * self.rows
    }

    pub fn row(self, part: usize) -> usize {
        part / self.chunks as usize
    }

    pub fn first_column(self, part: usize) -> u32 {
        part as u32 % self.chunks * self.width
    }
}

/// The lanes of 32 bits in a register.
pub fn native_width(level: X86Level) -> u32 {
    level.vector_bytes() / 4
}

/// The width for rows of this length; `None` if they are too short.
pub fn width_for(level: X86Level, columns: Option<u32>) -> Option<u32> {
    let width = columns.map_or(MAX_LANES, u32::next_power_of_two).min(native_width(level));
    (width >= MIN_WIDTH).then_some(width)
}

/// Whether a loop holds a compare-and-swap. Of the lanes that try one address, one a pass succeeds.
pub fn retries_exchanges(graph: &Graph) -> bool {
    let in_loops = graph.blocks.iter().zip(&graph.nodes).filter(|(_, node)| node.depth > 0);
    in_loops.flat_map(|(block, _)| block.instructions()).any(|it| it.is(Opcode::LLVMAtomicCmpXchg))
}

/// Spreads up to `parts` over the chunks of a row, then over rows, so that no step is ragged.
pub fn arrange(width: u32, parts: u32, extents: [Option<u32>; 2]) -> Step {
    let dividing = |count: u32, most: u32| most.min(1 << count.trailing_zeros());
    match extents {
        [Some(columns), rows] => {
            let chunks = dividing(columns.div_ceil(width), parts);
            Step { width, chunks, rows: rows.map_or(1, |rows| dividing(rows, parts / chunks)) }
        }
        _ => Step { width, chunks: parts.min(2), rows: 1 },
    }
}
