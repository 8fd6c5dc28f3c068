//! Which lanes are on.
//!
//! Lanes that are off may hold poison, so conditions enter a mask by `select`, never by `and`.

use super::Widener;
use crate::llvm::{IntPredicate, Type, Value};

#[derive(Clone)]
pub struct Mask {
    /// A vector of flags for each part; `None` if all lanes are on.
    pub parts: Option<Vec<Value>>,
    /// The first lane of each row is on.
    pub leads: bool,
}

impl Mask {
    pub const ALL: Self = Self { parts: None, leads: true };

    pub fn of(parts: Vec<Value>) -> Self {
        Self { parts: Some(parts), leads: false }
    }

    pub fn part(&self, part: usize) -> Option<Value> {
        self.parts.as_ref().map(|parts| parts[part])
    }
}

impl Widener<'_> {
    pub(super) fn flags_type(&self) -> Type {
        self.wide_type(Type::i1())
    }

    pub(super) fn flags(&self, mask: &Mask, part: usize) -> Value {
        mask.part(part).unwrap_or_else(|| self.flags_type().const_int(1))
    }

    pub(super) fn first_columns(&self, count: Value) -> Mask {
        let count = self.splat(count);
        let columns = |part| self.iota(Type::i32(), self.lead(part, 1), 1);
        let parts = self
            .step
            .each_part()
            .map(|part| self.builder.icmp(IntPredicate::LLVMIntSLT, columns(part), count));
        Mask { parts: Some(parts.collect()), leads: true }
    }

    /// The lanes that are on and meet a condition.
    pub(super) fn restrict(&self, conditions: Vec<Value>) -> Mask {
        let none = self.flags_type().zero();
        let both =
            |(part, met)| self.mask.part(part).map_or(met, |on| self.builder.select(on, met, none));
        Mask::of(conditions.into_iter().enumerate().map(both).collect())
    }

    /// One bit for each lane of a part.
    pub(super) fn bits(&self, flags: Value) -> Value {
        self.builder.bitcast(flags, Type::int(self.step.width))
    }

    pub(super) fn any(&self, parts: impl IntoIterator<Item = Value>) -> Value {
        let bits = self.bits(
            parts.into_iter().reduce(|a, b| self.builder.or(a, b)).expect("a step has parts"),
        );
        self.builder.icmp(IntPredicate::LLVMIntNE, bits, bits.ty().zero())
    }

    pub(super) fn all(&self, parts: impl IntoIterator<Item = Value>) -> Value {
        let bits = self.bits(
            parts.into_iter().reduce(|a, b| self.builder.and(a, b)).expect("a step has parts"),
        );
        self.builder.icmp(IntPredicate::LLVMIntEQ, bits, bits.ty().const_int(-1))
    }

    /// `value` if any lane of a row is on, and else `harmless`. A block runs when some row needs it.
    pub(super) fn if_row_is_on(
        &self,
        row: usize,
        value: Value,
        harmless: impl FnOnce() -> Value,
    ) -> Value {
        match &self.mask.parts {
            Some(parts) if self.step.rows > 1 && !self.mask.leads => {
                let chunks =
                    parts.chunks(self.step.parts_per_row as usize).nth(row).unwrap_or_default();
                self.builder.select(self.any(chunks.iter().copied()), value, harmless())
            }
            _ => value,
        }
    }
}
