//! The addresses that a step's lanes use.

use super::Widener;
use crate::cpu::plan::address::Address;
use crate::llvm::{IntPredicate, Opcode, Type, Value};

/// One part's addresses: `base + offsets * unit`. With a null base, the offsets are addresses.
#[derive(Clone, Copy)]
pub struct LaneAddresses {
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
    pub(super) fn lane_offsets(&self, pointer: Value) -> Vec<LaneAddresses> {
        let (builder, premises) = (self.builder, self.plan.premises);
        // A root that is made from a constant id may have been folded to null.
        let address = Address::of(pointer, &self.plan.uniformity, premises.narrow)
            .filter(|address| !self.scalar(address.root, 0).is_zero());
        let Some(address) = address else {
            let absolute = |pointers| {
                let offsets =
                    builder.cast(Opcode::LLVMPtrToInt, pointers, self.wide_type(Type::i64()));
                LaneAddresses { base: pointer.ty().zero(), offsets, unit: 1 }
            };
            return self.vectors(pointer).into_iter().map(absolute).collect();
        };

        let Address { root, root_stride, fits_int, .. } = address;
        let (mut constant, terms) = address.terms(premises.layout);
        let (mut fixed, mut varying): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|term| self.stride(term.0) == Some(0));
        // Each term fits and so does their total, but the sum of only some might not.
        let mut inner_constant = 0;
        if varying.len() > 1 {
            varying.append(&mut fixed);
            inner_constant = std::mem::take(&mut constant);
        }
        let scales = varying
            .iter()
            .fold(self.plan.isa.max_address_scale | root_stride | inner_constant, |all, term| {
                all | term.1
            });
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
            LaneAddresses { base, offsets, unit }
        };
        self.step.each_part().map(part).collect()
    }

    /// `offsets` is a part's vector, or one lane of it.
    pub(super) fn locate(&self, lanes: LaneAddresses, offsets: Value) -> Value {
        if lanes.base.is_zero() {
            // To LLVM, whatever is derived from null points to nothing.
            return self.builder.cast(
                Opcode::LLVMIntToPtr,
                offsets,
                offsets.ty().with_scalar(lanes.base.ty()),
            );
        }
        self.builder.gep(Type::int(8 * lanes.unit as u32), lanes.base, &[offsets])
    }

    /// Whether all lanes that are on have this stride, and if so each part's first address.
    pub(super) fn test_stride(
        &self,
        addresses: &[LaneAddresses],
        stride: i64,
    ) -> (Value, Vec<Value>) {
        let builder = self.builder;
        let test = |(part, &lanes): (usize, &LaneAddresses)| {
            // Lanes at the edge of a tile are often off, and have a clamped index.
            let lane =
                if self.mask.part(part).is_some() { i64::from(self.step.width / 2) } else { 0 };
            let known =
                builder.freeze(builder.extract_element(lanes.offsets, Value::i32(lane as u32)));
            let step = stride / lanes.unit;
            let expected =
                builder.add(self.splat(known), self.iota(known.ty(), -lane * step, step));
            let agrees =
                builder.icmp(IntPredicate::LLVMIntEQ, builder.freeze(lanes.offsets), expected);
            let agrees =
                self.mask.part(part).map_or(agrees, |on| builder.or(agrees, builder.not(on)));
            (agrees, builder.offset(self.locate(lanes, known), Value::i64(-lane * stride)))
        };
        let (tests, starts): (Vec<_>, _) = addresses.iter().enumerate().map(test).unzip();
        // Offsets count whole units, so they cannot have any other stride.
        (if stride % addresses[0].unit == 0 { self.all(tests) } else { Value::bool(false) }, starts)
    }
}
