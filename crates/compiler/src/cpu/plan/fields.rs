//! What one work-item loads or stores, and how that lies beside its neighbours' data.

use crate::cpu::target::VectorIsa;
use crate::cpu::tuning::access::{MAX_FIELDS, MAX_SPARSE_FACTOR};
use crate::llvm::{Layout, Type};

/// A value as equal fields, each of which becomes a vector. Chars and shorts are packed into words.
#[derive(Clone, Copy)]
pub struct Fields {
    pub ty: Type,
    pub count: u32,
    /// Bytes in each.
    pub size: i64,
}

/// The lanes' fields lie in one run of memory, which vector accesses and shuffles serve.
#[derive(Clone, Copy)]
pub struct Interleaved {
    /// Fields from one lane to the next: 1 for a contiguous access, 0 for a single address.
    pub factor: u32,
    pub reversed: bool,
}

impl Fields {
    pub fn of(layout: Layout, ty: Type) -> Option<Self> {
        let element = ty.scalar();
        if !(element.is_ptr()
            || element.is_float()
            || element.is_int() && matches!(element.bits(), 8 | 16 | 32 | 64))
        {
            return None;
        }
        let (element_size, total) =
            (layout.size(element), layout.size(element) * u64::from(ty.lanes()));
        let size = element_size.max(1 << (total | 4).trailing_zeros());
        let ty = if size == element_size { element } else { Type::int(8 * size as u32) };
        Some(Self { ty, count: (total / size) as u32, size: size as i64 })
            .filter(|fields| fields.count <= MAX_FIELDS)
    }

    pub fn bytes(self) -> i64 {
        self.size * i64::from(self.count)
    }

    /// `None` if lanes `stride` bytes apart are too sparse for one run.
    pub fn interleaved(self, stride: i64, is_store: bool, isa: &VectorIsa) -> Option<Interleaved> {
        let factor = u32::try_from((stride / self.size).unsigned_abs())
            .ok()
            .filter(|_| stride % self.size == 0)?;
        let is_dense = factor <= MAX_SPARSE_FACTOR.max(2 * self.count);
        // A store must mask the gaps off: they may be another thread's.
        let can_store = factor == self.count || factor > self.count && isa.has_mask_registers;
        (is_dense && (can_store || !is_store))
            .then_some(Interleaved { factor, reversed: stride < 0 })
    }
}
