//! The forms that a value takes in a step.

use smallvec::SmallVec;

use super::Widener;
use crate::cpu::components;
use crate::llvm::{Type, Value};

#[derive(Clone, Debug)]
pub enum Wide {
    /// Each row's first lane, or one for all rows, and the difference between lanes.
    Scalars { rows: SmallVec<[Value; 4]>, stride: i64 },
    /// All parts of the first component, then of the second, and so on.
    Vectors(Vec<Value>),
}

impl Wide {
    pub fn uniform(value: Value) -> Self {
        Self::strided([value], 0)
    }

    pub fn strided(rows: impl IntoIterator<Item = Value>, stride: i64) -> Self {
        Self::Scalars { rows: rows.into_iter().collect(), stride }
    }
}

impl Widener<'_> {
    /// `[first, first + stride, ...]`.
    pub(super) fn iota(&self, ty: Type, first: i64, stride: i64) -> Value {
        let lanes = (0..i64::from(self.step.width))
            .map(|lane| ty.const_int(first.wrapping_add(lane.wrapping_mul(stride))));
        Value::vector(&lanes.collect::<Vec<_>>())
    }

    pub(super) fn splat(&self, scalar: Value) -> Value {
        self.builder.splat(scalar, self.step.width)
    }

    pub(super) fn wide_type(&self, component: Type) -> Type {
        component.vector(self.step.width)
    }

    /// The value's stride, if it is held as scalars.
    pub(super) fn stride(&self, value: Value) -> Option<i64> {
        match self.values.get(&value) {
            Some(Wide::Scalars { stride, .. }) => Some(*stride),
            Some(Wide::Vectors(_)) => None,
            None => Some(0),
        }
    }

    pub(super) fn is_uniform(&self, value: Value) -> bool {
        self.plan.uniformity.shape(value).is_uniform() && self.stride(value) == Some(0)
    }

    /// The value in a row's first lane.
    pub(super) fn scalar(&self, value: Value, row: usize) -> Value {
        match self.values.get(&value) {
            Some(Wide::Scalars { rows, .. }) => rows[row % rows.len()],
            Some(Wide::Vectors(_)) => unreachable!("{value:?} has no stride"),
            None => value,
        }
    }

    /// The distance of a part's first lane from its row's, for a value with this stride.
    pub(super) fn lead(&self, part: usize, stride: i64) -> i64 {
        stride.wrapping_mul(self.step.first_column(part).into())
    }

    /// All components and parts of a value, as [`Wide::Vectors`] holds them.
    pub(super) fn vectors(&self, value: Value) -> Vec<Value> {
        let (builder, step) = (self.builder, self.step);
        match (self.values.get(&value), self.stride(value)) {
            (Some(Wide::Vectors(vectors)), _) => vectors.clone(),
            (_, Some(0) | None) => {
                let count = if self.is_uniform(value) { 1 } else { step.rows as usize };
                let splats = |row| {
                    components::split(builder, self.scalar(value, row))
                        .into_iter()
                        .map(|component| self.splat(component))
                };
                let rows: Vec<Vec<_>> = (0..count).map(|row| splats(row).collect()).collect();
                let rows = &rows;
                (0..rows[0].len())
                    .flat_map(|component| {
                        step.each_part().map(move |part| rows[step.row(part) % count][component])
                    })
                    .collect()
            }
            (_, Some(stride)) => {
                let part = |part| {
                    let (first, lead) =
                        (self.scalar(value, step.row(part)), self.lead(part, stride));
                    match value.ty().is_ptr() {
                        true => builder.offset(first, self.iota(Type::i64(), lead, stride)),
                        false => {
                            builder.add(self.splat(first), self.iota(value.ty(), lead, stride))
                        }
                    }
                };
                step.each_part().map(part).collect()
            }
        }
    }

    /// Reorders results that were made part by part into the order of [`Wide::Vectors`].
    pub(super) fn by_component(&self, mut make: impl FnMut(usize) -> Vec<Value>) -> Vec<Value> {
        let parts: Vec<_> = self.step.each_part().map(&mut make).collect();
        (0..parts[0].len())
            .flat_map(|component| parts.iter().map(move |part| part[component]))
            .collect()
    }

    /// One part of each component.
    pub(super) fn components_of(&self, vectors: &[Value], part: usize) -> Vec<Value> {
        vectors.iter().copied().skip(part).step_by(self.step.parts()).collect()
    }

    /// Emits `if condition { yes } else { no }` and merges the results.
    pub(super) fn choose(
        &self,
        condition: Value,
        yes: impl FnOnce() -> Vec<Value>,
        no: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        let builder = self.builder;
        let [yes_block, no_block, join] = [(); 3].map(|()| builder.new_block());
        builder.likely_br(condition, yes_block, no_block);
        builder.move_to_end(yes_block);
        let (yes, yes_end) = (yes(), builder.br(join).block());
        builder.move_to_end(no_block);
        let (no, no_end) = (no(), builder.br(join).block());
        builder.move_to_end(join);
        let merge = |(yes, no): (Value, Value)| {
            let phi = builder.phi(yes.ty());
            phi.add_incoming(yes, yes_end);
            phi.add_incoming(no, no_end);
            phi
        };
        yes.into_iter().zip(no).map(merge).collect()
    }
}
