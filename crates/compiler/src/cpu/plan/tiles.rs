//! Accesses that are scattered along a row but contiguous down a column, as one side of a transpose is.
//!
//! A step of several rows moves each lane's column as one record, and turns the tile in registers.

use crate::analysis::effects;
use crate::analysis::uniformity::Uniformity;
use crate::cpu::plan::access::Fields;
use crate::cpu::plan::cost::Candidate;
use crate::llvm::Value;
use crate::lower::space;

/// Metadata on such an access: the rows of a tile, negated if addresses fall from row to row.
const TILED: &str = "ferrule.tiled";

/// More rows would leave too few lanes.
const MAX_ROWS: u32 = 8;

/// The most bytes in a lane's record.
const MAX_RECORD: u32 = 64;

/// Code for so many rows is too long above this many instructions.
const MAX_REGION_LENGTH: usize = 150;

#[derive(Clone, Copy)]
pub struct Tile {
    pub rows: u32,
    pub falls: bool,
}

impl Tile {
    pub fn of(access: Value) -> Option<Self> {
        let rows = access.metadata(TILED)?.operand(0).as_int()?;
        Some(Self { rows: rows.unsigned_abs() as u32, falls: rows < 0 })
    }
}

/// The accesses of a region that tiles would serve.
pub struct Tiling {
    pub rows: u32,
    /// Each with the sign of its stride from row to row.
    accesses: Vec<(Value, i64)>,
}

impl Tiling {
    /// `down_columns` analyses the region as if lanes ran down a column.
    pub fn find(
        region: &Candidate,
        rows: u32,
        down_columns: impl FnOnce() -> Uniformity,
    ) -> Option<Self> {
        // Local memory is in the cache, and tiles would narrow the accesses beside it.
        let is_global = |access: &Value| {
            effects::address(*access)
                .is_some_and(|pointer| pointer.ty().address_space() != space::LOCAL)
        };
        let is_strided = |&access: &Value| {
            !access.is_atomic()
                && region.is_scattered(access)
                && effects::address(access).is_some_and(|pointer| {
                    region.uniformity.shape(pointer).lanes.stride().is_some()
                })
        };
        let strided: Vec<_> = region.instructions().filter(is_global).filter(is_strided).collect();
        if strided.is_empty() || region.instructions().nth(MAX_REGION_LENGTH).is_some() {
            return None;
        }
        let (down, mut rows) = (down_columns(), MAX_ROWS.min(1 << rows.trailing_zeros()));
        let follows = |access: Value| {
            let fields = Fields::of(region.premises.layout, effects::moved(access).ty())?;
            let bytes = fields.size * i64::from(fields.count);
            let stride = down.shape(effects::address(access)?).lanes.stride()?;
            let fitting = (MAX_RECORD / bytes as u32).checked_ilog2()?;
            (stride.unsigned_abs() == bytes as u64).then(|| {
                rows = rows.min(1 << fitting);
                (access, stride.signum())
            })
        };
        let accesses: Vec<_> = strided.into_iter().filter_map(follows).collect();
        (rows > 1 && !accesses.is_empty()).then_some(Self { rows, accesses })
    }

    pub fn mark(&self, is_on: bool) {
        for &(access, sign) in &self.accesses {
            let rows = Value::i64(sign * i64::from(self.rows));
            access.set_metadata(TILED, is_on.then(|| Value::node(&[rows])));
        }
    }
}
