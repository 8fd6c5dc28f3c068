//! The ways in which a vector of work-items can reach memory. The planner prices them and the
//! vectoriser emits them.

use ferrule_binary::isa::x86::Level as X86Level;

use crate::llvm::{Layout, Type};

/// The most fields that one access moves as vectors.
const MAX_FIELDS: u32 = 16;

/// Reading the gaps pays for up to this many elements a lane, or twice those that are used.
const MAX_SPARSE_PITCH: u32 = 4;

/// What one work-item loads or stores, as equal fields. Short elements are packed into words.
#[derive(Clone, Copy)]
pub struct Fields {
    pub ty: Type,
    pub count: u32,
    /// Bytes in each.
    pub size: i64,
}

/// The lanes' addresses lie in one run of memory.
#[derive(Clone, Copy)]
pub struct Window {
    /// Fields from one lane to the next.
    pub pitch: u32,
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

    pub fn window(self, stride: i64, is_store: bool, level: X86Level) -> Option<Window> {
        let pitch = u32::try_from((stride / self.size).unsigned_abs())
            .ok()
            .filter(|_| stride % self.size == 0)?;
        let is_dense = pitch <= MAX_SPARSE_PITCH.max(2 * self.count);
        // A store must leave the gaps alone: they may be another thread's.
        let can_store = pitch == self.count || pitch > self.count && level == X86Level::Avx512;
        (is_dense && (can_store || !is_store)).then_some(Window { pitch, reversed: stride < 0 })
    }

    /// Whether the processor has masked loads and stores for these fields.
    pub fn has_masks(self, level: X86Level) -> bool {
        level == X86Level::Avx512 || level == X86Level::Avx2 && self.size >= 4
    }

    /// Whether the processor gathers and scatters these fields well.
    pub fn has_gather(self, level: X86Level) -> bool {
        level == X86Level::Avx512 && self.count == 1 && self.size >= 4
    }
}
