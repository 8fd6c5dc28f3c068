//! Splits a pointer without a stride into a root that has one, and the offsets from it.

use crate::analysis::derivation;
use crate::analysis::uniformity::Uniformity;
use crate::llvm::{Layout, Opcode, Value};

/// A root's own stride may add this much to an offset that is computed as an int.
const MAX_ROOT_STRIDE: u64 = 1 << 16;

pub struct Address {
    pub root: Value,
    pub root_stride: i64,
    /// The `getelementptr`s between the root and the pointer.
    offsets: Vec<Value>,
    /// Whether the sum of the offsets is proved to fit 32 bits.
    pub fits_int: bool,
}

impl Address {
    /// `None` if the lanes share no root. `is_narrow` is `Variant::narrow`.
    pub fn of(pointer: Value, uniformity: &Uniformity, is_narrow: bool) -> Option<Self> {
        let mut offsets = Vec::new();
        let (root, root_stride) = derivation(pointer).find_map(|link| {
            let stride = uniformity.shape(link).lanes.stride();
            if stride.is_none() && link.is(Opcode::LLVMGetElementPtr) {
                offsets.push(link);
            }
            Some((link, stride?))
        })?;
        let fits_int = is_narrow
            && offsets.iter().all(|offset| offset.is_in_bounds())
            && root_stride.unsigned_abs() < MAX_ROOT_STRIDE;
        (!root.is_zero()).then_some(Self { root, root_stride, offsets, fits_int })
    }

    /// The offsets as a constant, and indices with their scales.
    pub fn terms(&self, layout: Layout) -> (i64, Vec<(Value, i64)>) {
        let (mut constant, mut terms) = (0i64, Vec::new());
        for (offset, more) in self.offsets.iter().map(|gep| gep.gep_terms(layout)) {
            constant = constant.wrapping_add(offset);
            terms.extend(more);
        }
        (constant, terms)
    }
}
