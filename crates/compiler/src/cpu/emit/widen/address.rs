//! The addresses that a step's lanes use.

use super::Widener;
use crate::analysis::derivation;
use crate::llvm::{IntPredicate, Opcode, Type, Value};

/// The largest scale of an x86 address.
const MAX_UNIT: i64 = 8;

/// A root's own stride may add this much to an offset that is computed as an int.
const MAX_ROOT_STRIDE: u64 = 1 << 16;

/// One part's addresses: `base + offsets * unit`. With a null base, the offsets are addresses.
#[derive(Clone, Copy)]
pub struct Scattered {
    pub base: Value,
    pub offsets: Value,
    pub unit: i64,
}

impl Widener<'_> {
    /// Each part's first address, for a pointer with a stride.
    pub(super) fn part_starts(&self, pointer: Value, stride: i64) -> Vec<Value> {
        let start = |part| {
            self.builder.offset(
                self.scalar(pointer, self.step.row(part)),
                Value::i64(self.lead(part, stride)),
            )
        };
        self.step.each_part().map(start).collect()
    }

    /// Splits a pointer into scalar bases and offsets, which are ints wherever those are sure to hold
    /// them: they take half the registers, and a gather takes twice as many at once.
    pub(super) fn scatter(&self, pointer: Value) -> Vec<Scattered> {
        let (builder, premises) = (self.builder, self.source.premises);
        let mut chain: Vec<_> =
            derivation(pointer).take_while(|&link| self.stride(link).is_none()).collect();
        let root =
            derivation(pointer).nth(chain.len()).filter(|&root| !self.scalar(root, 0).is_zero());
        let Some((root, root_stride)) = root.and_then(|root| Some((root, self.stride(root)?)))
        else {
            let absolute = |pointers| {
                let offsets =
                    builder.cast(Opcode::LLVMPtrToInt, pointers, self.wide_type(Type::i64()));
                Scattered { base: pointer.ty().zero(), offsets, unit: 1 }
            };
            return self.vectors(pointer).into_iter().map(absolute).collect();
        };
        chain.retain(|link| link.is(Opcode::LLVMGetElementPtr));

        let (mut constant, mut terms) = (0i64, Vec::new());
        for (offset, more) in chain.iter().map(|gep| gep.gep_terms(premises.layout)) {
            constant = constant.wrapping_add(offset);
            terms.extend(more);
        }
        let fits_int = premises.narrow
            && chain.iter().all(|gep| gep.is_in_bounds())
            && root_stride.unsigned_abs() < MAX_ROOT_STRIDE;
        let (mut fixed, mut varying): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|term| self.stride(term.0) == Some(0));
        // Each term fits and so does their total, but the sum of only some might not.
        let mut inner_constant = 0;
        if varying.len() > 1 {
            varying.append(&mut fixed);
            inner_constant = std::mem::take(&mut constant);
        }
        let scales =
            varying.iter().fold(MAX_UNIT | root_stride | inner_constant, |all, term| all | term.1);
        let unit = 1i64 << scales.trailing_zeros();
        varying.iter_mut().for_each(|term| term.1 /= unit);

        let index_type = if fits_int { Type::i32() } else { Type::i64() };
        let sums = self.sum_terms(&varying, inner_constant / unit, self.wide_type(index_type));
        let starts = self.part_starts(root, root_stride);
        let part = |part: usize| {
            let base = fixed.iter().fold(
                builder.offset(starts[part], Value::i64(constant)),
                |base, &(index, scale)| {
                    let index =
                        builder.resize_signed(self.scalar(index, self.step.row(part)), Type::i64());
                    builder.offset(base, builder.mul(index, Value::i64(scale)))
                },
            );
            let offsets = match root_stride {
                0 => sums[part],
                _ => builder.add(sums[part], self.iota(index_type, 0, root_stride / unit)),
            };
            Scattered { base, offsets, unit }
        };
        self.step.each_part().map(part).collect()
    }

    /// `offsets` is a part's vector, or one lane of it.
    pub(super) fn locate(&self, place: Scattered, offsets: Value) -> Value {
        if place.base.is_zero() {
            // To LLVM, whatever is derived from null points to nothing.
            return self.builder.cast(
                Opcode::LLVMIntToPtr,
                offsets,
                offsets.ty().with_scalar(place.base.ty()),
            );
        }
        self.builder.gep(Type::int(8 * place.unit as u32), place.base, &[offsets])
    }

    /// Whether all lanes that are on have this stride, and if so each part's first address.
    pub(super) fn test_stride(
        &self,
        places: &[Scattered],
        stride: i64,
    ) -> Option<(Value, Vec<Value>)> {
        let builder = self.builder;
        if stride % places[0].unit != 0 || stride.unsigned_abs() >= MAX_ROOT_STRIDE {
            return None;
        }
        let test = |(part, &place): (usize, &Scattered)| {
            let first = builder.freeze(builder.extract_element(place.offsets, Value::i32(0)));
            let expected =
                builder.add(self.splat(first), self.iota(first.ty(), 0, stride / place.unit));
            let agrees =
                builder.icmp(IntPredicate::LLVMIntEQ, builder.freeze(place.offsets), expected);
            let agrees =
                self.mask.part(part).map_or(agrees, |on| builder.or(agrees, builder.not(on)));
            (agrees, self.locate(place, first))
        };
        let (tests, starts): (Vec<_>, _) = places.iter().enumerate().map(test).unzip();
        Some((self.all(tests), starts))
    }
}
