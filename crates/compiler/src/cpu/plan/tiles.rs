//! Makes a step a tile, where an access is sparse along a row but contiguous down a column, as one
//! side of a transpose is. Each lane then moves its column as one record, and shuffles turn the tile:
//!
//! ```text
//! out[x * n + y] = v;    =>    vstore8((v of row y, ..., v of row y + 7), 0, out + x * n + y);
//! ```
//!
//! Needs: a [`VectorPlan`], and uniformity down the columns. Only short regions are tried.

use super::access::{Access, Addressing, Strided};
use super::step::{MAX_LANES, Step};
use super::vector::VectorPlan;
use crate::analysis::effects;
use crate::analysis::uniformity::Uniformity;
use crate::cpu::tuning::access::{MAX_TILE_RECORD, MAX_TILE_ROWS, MAX_TILED_LENGTH};
use crate::library::space;
use crate::llvm::Value;

#[derive(Clone, Copy)]
pub struct Tile {
    pub rows: u32,
    /// Whether addresses fall from row to row.
    pub reversed: bool,
}

/// The accesses of a region that a tile would serve.
pub struct Tiling {
    pub step: Step,
    /// Each with [`Tile::reversed`].
    accesses: Vec<(Value, bool)>,
}

impl Tiling {
    /// `down_columns` analyses the region as if lanes ran down a column of `rows` work-items.
    pub fn find(
        plan: &VectorPlan,
        rows: u32,
        down_columns: impl FnOnce() -> Uniformity,
    ) -> Option<Self> {
        let sparse = |(instruction, access): (Value, Access)| {
            let (Access::Vector(access), pointer) = (access, effects::address(instruction)?) else {
                return None;
            };
            // Local memory is in the cache, and a tile would narrow the accesses beside it.
            (matches!(access.addressing, Addressing::Strided { form: Strided::Sparse, .. })
                && pointer.ty().address_space() != space::LOCAL)
                .then_some((instruction, pointer, access.fields.bytes()))
        };
        let sparse: Vec<_> = plan.each_access().filter_map(sparse).collect();
        if sparse.is_empty() || plan.instructions().nth(MAX_TILED_LENGTH).is_some() {
            return None;
        }
        let (down, mut rows) = (down_columns(), MAX_TILE_ROWS.min(1 << rows.trailing_zeros()));
        let contiguous = |(instruction, pointer, bytes): (Value, Value, i64)| {
            let stride = down.shape(pointer).lanes.stride()?;
            let fitting = (MAX_TILE_RECORD / bytes as u32).checked_ilog2()?;
            (stride.unsigned_abs() == bytes as u64).then(|| {
                rows = rows.min(1 << fitting);
                (instruction, stride < 0)
            })
        };
        let accesses: Vec<_> = sparse.into_iter().filter_map(contiguous).collect();
        let step = Step { width: plan.step.width.min(MAX_LANES / rows), parts_per_row: 1, rows };
        (rows > 1 && !accesses.is_empty()).then_some(Self { step, accesses })
    }

    /// `plan` is one for [`Self::step`].
    pub fn apply(&self, plan: &mut VectorPlan) {
        for &(instruction, reversed) in &self.accesses {
            if let Some(Access::Vector(access)) = plan.accesses.get_mut(&instruction)
                && let Addressing::Strided { form, .. } = &mut access.addressing
            {
                *form = Strided::Tiled(Tile { rows: self.step.rows, reversed });
            }
        }
    }
}
