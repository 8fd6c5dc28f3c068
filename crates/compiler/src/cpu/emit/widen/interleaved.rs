//! Loads and stores whose lanes lie in one run of memory.

use ferrule_binary::code::cpu::SPARE_BYTES;

use super::Widener;
use super::access::Transfer;
use super::transpose::{deinterleave, interleave};
use crate::cpu::plan::fields::Interleaved;
use crate::cpu::prepare::streaming::is_streaming;
use crate::cpu::tuning::access::CACHE_LINE;
use crate::llvm::{IntPredicate, Type, Value};

impl Widener<'_> {
    /// Moves one part through the run of memory that its lanes span.
    pub(super) fn move_interleaved(
        &self,
        transfer: &Transfer,
        part: usize,
        start: Value,
        run: Interleaved,
        on: Option<Value>,
    ) -> Vec<Value> {
        let (builder, fields) = (self.builder, transfer.fields);
        let at = |start, elements: i64| builder.offset(start, Value::i64(elements * fields.size));
        if run.factor == 0 {
            let spare = || builder.pointer_cast(self.spare, start.ty());
            let start = on.map_or(start, |on| builder.select(self.any([on]), start, spare()));
            return (0..fields.count)
                .map(|field| {
                    self.splat(builder.load(fields.ty, at(start, field.into())).with_align(1))
                })
                .collect();
        }
        let last = self.step.width - 1;
        let ordered = |vector: Value| {
            if run.reversed { builder.shuffle(vector, vector, (0..=last).rev()) } else { vector }
        };
        let start = if run.reversed { at(start, -i64::from(last * run.factor)) } else { start };
        let on = on.map(ordered);
        if let Some(stored) = &transfer.stored {
            let fields: Vec<_> = stored[part].iter().copied().map(ordered).collect();
            if is_streaming(transfer.instruction)
                && on.is_none()
                && run.factor == transfer.fields.count
            {
                self.stream_run(fields, start);
            } else {
                self.store_run(fields, start, run.factor, on, transfer.blends);
            }
            return Vec::new();
        }
        // Where neighbours overlap, each `factor` fields are a run of its own.
        let runs = (0..fields.count).step_by(run.factor as usize);
        let load = |first: u32| {
            self.load_run(
                transfer,
                at(start, first.into()),
                run.factor,
                run.factor.min(fields.count - first),
                on,
            )
        };
        runs.flat_map(load).map(ordered).collect()
    }

    /// The flags of a run's vectors, in which each lane has `used` of `factor` elements.
    fn spread(&self, on: Option<Value>, factor: u32, used: u32) -> Vec<Value> {
        let (width, flags) = (self.step.width, self.flags_type());
        let on = on.unwrap_or(flags.const_int(1));
        let source = |element: u32| if element % factor < used { element / factor } else { width };
        (0..factor)
            .map(|index| {
                self.builder.shuffle(
                    on,
                    flags.zero(),
                    (index * width..(index + 1) * width).map(source),
                )
            })
            .collect()
    }

    fn load_run(
        &self,
        &Transfer { fields, blends, .. }: &Transfer,
        start: Value,
        factor: u32,
        used: u32,
        on: Option<Value>,
    ) -> Vec<Value> {
        let (builder, width, ty) = (self.builder, self.step.width, self.wide_type(fields.ty));
        let address = |index: u32, back: u32| {
            builder.offset(start, Value::i64(i64::from(index * width - back) * fields.size))
        };
        let vectors: Vec<_> = if on.is_some() {
            let load =
                |(index, flags)| match self.blending_place(blends, address(index, 0), ty, flags) {
                    Some(place) => {
                        builder.select(flags, builder.load(ty, place).with_align(1), ty.zero())
                    }
                    None => builder.masked("load", ty, &[address(index, 0), flags, ty.zero()]),
                };
            (0..).zip(self.spread(on, factor, used)).map(load).collect()
        } else {
            // The gap after the last lane may lie past the allocation, so loads stop short of it.
            let end = factor * width - (factor - used);
            let load = |index: u32| match ((index + 1) * width).saturating_sub(end) {
                0 => builder.load(ty, address(index, 0)).with_align(1),
                back if back >= width => ty.poison(),
                back => builder.shuffle(
                    builder.load(ty, address(index, back)).with_align(1),
                    ty.poison(),
                    back..back + width,
                ),
            };
            (0..factor).map(load).collect()
        };
        deinterleave(builder, &vectors).into_iter().take(used as usize).collect()
    }

    fn store_run(
        &self,
        mut fields: Vec<Value>,
        start: Value,
        factor: u32,
        on: Option<Value>,
        blends: bool,
    ) {
        let (builder, used, ty) = (self.builder, fields.len() as u32, fields[0].ty());
        fields.resize(factor as usize, ty.poison());
        let flags = (on.is_some() || used < factor).then(|| self.spread(on, factor, used));
        for (index, vector) in interleave(builder, &fields).into_iter().enumerate() {
            let address = builder.gep(ty, start, &[Value::i64(index as i64)]);
            let Some(flags) = flags.as_ref().map(|flags| flags[index]) else {
                builder.store(vector, address).with_align(1);
                continue;
            };
            match self.blending_place(blends, address, ty, flags) {
                Some(place) => {
                    let old = builder.load(ty, place).with_align(1);
                    builder.store(builder.select(flags, vector, old), place).with_align(1)
                }
                None => builder.masked("store", ty, &[vector, address, flags]),
            };
        }
    }

    /// Where a whole vector may be read and written back. With no lane on, `address` may be anything.
    fn blending_place(
        &self,
        blends: bool,
        address: Value,
        ty: Type,
        flags: Value,
    ) -> Option<Value> {
        let fits = u64::from(ty.scalar().bits() / 8 * ty.lanes()) <= SPARE_BYTES;
        (blends && fits).then(|| {
            let spare = self.builder.pointer_cast(self.spare, address.ty());
            self.builder.select(self.any([flags]), address, spare)
        })
    }

    /// Stores past the cache, if the run is aligned well enough. A line that is left partly written
    /// is slow, so without a next step to finish it the run must hold whole lines.
    fn stream_run(&self, fields: Vec<Value>, start: Value) {
        let builder = self.builder;
        let least_bytes = self.plan.isa.streaming.map_or(u32::MAX, |it| it.least_bytes);
        let vector_bytes = fields[0].ty().scalar().bits() / 8 * self.step.width;
        let fills_lines = (vector_bytes * fields.len() as u32 * self.step.parts_per_row)
            .is_multiple_of(CACHE_LINE);
        let plain = || {
            self.store_run(fields.clone(), start, fields.len() as u32, None, false);
            Vec::new()
        };
        if vector_bytes < least_bytes || !fills_lines && !self.has_long_rows {
            plain();
            return;
        }
        let if_aligned = |align: u32, otherwise: &dyn Fn() -> Vec<Value>| {
            let low_bits = builder
                .and(builder.pointer_cast(start, Type::i64()), Value::i64(i64::from(align) - 1));
            let stream = || {
                for (vector, index) in interleave(builder, &fields).into_iter().zip(0..) {
                    let store = builder
                        .store(vector, builder.gep(vector.ty(), start, &[Value::i64(index)]));
                    store
                        .with_align(align)
                        .set_metadata("nontemporal", Some(Value::node(&[Value::i32(1)])));
                }
                Vec::new()
            };
            self.choose(
                builder.icmp(IntPredicate::LLVMIntEQ, low_bits, Value::i64(0)),
                stream,
                otherwise,
            )
        };
        let widest = vector_bytes.min(self.plan.isa.vector_bytes);
        if self.has_long_rows && widest > least_bytes {
            if_aligned(widest, &|| if_aligned(least_bytes, &plain));
        } else {
            if_aligned(widest, &plain);
        }
    }
}
