//! Emits loads and stores, by the cheapest means that their addresses allow.

use ferrule_binary::isa::x86::Level as X86Level;

use super::address::Scattered;
use super::permute::NEARBY;
use super::transpose::{concatenate, deinterleave, interleave, slices};
use super::{Source, Wide, Widener};
use crate::analysis::effects;
use crate::cpu::plan::access::{Fields, Window};
use crate::cpu::plan::tables::{self, Table};
use crate::cpu::plan::tiles::Tile;
use crate::cpu::prepare::STREAMS;
use crate::cpu::scalars;
use crate::llvm::{IntPredicate, Opcode, Ordering, Type, Value};
use crate::lower::space;

const CACHE_LINE: u32 = 64;

/// The bytes of the narrowest vector store that bypasses the cache.
const LEAST_STREAMED: u32 = 16;

/// A load or a store, in progress.
struct Access {
    instruction: Value,
    fields: Fields,
    /// For a store, each part's fields.
    stored: Option<Vec<Vec<Value>>>,
}

impl Access {
    fn streams(&self) -> bool {
        self.instruction.metadata(STREAMS).is_some()
    }
}

impl Widener<'_> {
    pub(super) fn emit_access(&self, instruction: Value) -> Wide {
        let is_plain = matches!(instruction.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMStore))
            && !instruction.is_atomic();
        let Some(pointer) = effects::address(instruction) else {
            return Wide::uniform(self.builder.copy(instruction, |operand| operand));
        };
        if !is_plain {
            return Wide::Vectors(
                self.combine_atomic(instruction).unwrap_or_else(|| self.lane_by_lane(instruction)),
            );
        }
        if instruction.is_volatile() && pointer.ty().address_space() != space::LOCAL {
            // The vector form is not volatile, and must still not leave a loop that another group ends.
            self.builder.fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, true);
        }
        let is_store = instruction.is(Opcode::LLVMStore);
        if is_store && instruction.operands().all(|operand| self.is_uniform(operand)) {
            return Wide::uniform(
                self.builder.copy(instruction, |operand| self.scalar(operand, 0)),
            );
        }
        if !is_store && self.source.uniformity.shape(instruction).lanes.stride().is_some() {
            return Wide::strided(
                self.each_row(instruction).map(|row| self.load_for_row(instruction, row)),
                0,
            );
        }

        let value = effects::moved(instruction);
        let fields = Fields::of(self.source.premises.layout, value.ty());
        let Some(fields) = fields.filter(|_| self.stride(pointer) != Some(0)) else {
            return Wide::Vectors(self.lane_by_lane(instruction));
        };
        let stored = is_store.then(|| {
            let mut vectors = self.vectors(value);
            if fields.ty != value.ty().scalar() {
                // An element that was never set must not poison the others in its word.
                vectors.iter_mut().for_each(|leaf| *leaf = self.builder.freeze(*leaf));
            }
            self.step
                .each_part()
                .map(|part| self.retype(self.leaves_of(&vectors, part), fields.ty))
                .collect()
        });
        Wide::Vectors(self.move_fields(&Access { instruction, fields, stored }, pointer))
    }

    /// Whether an access is one masked instruction for each part.
    pub(super) fn is_masked_vector_access(&self, instruction: Value) -> bool {
        let (Some(pointer), ty) = (effects::address(instruction), effects::moved(instruction).ty())
        else {
            return false;
        };
        let is_plain = !effects::is_per_item(instruction)
            && !instruction.is_atomic()
            && instruction.metadata(STREAMS).is_none();
        let stride = self.source.uniformity.shape(pointer).lanes.stride();
        let fields = Fields::of(self.source.premises.layout, ty).filter(|fields| fields.count == 1);
        is_plain
            && self.source.level == X86Level::Avx512
            && fields.is_some_and(|fields| stride == Some(fields.size))
    }

    fn load_for_row(&self, load: Value, row: usize) -> Value {
        let (builder, pointer) = (self.builder, load.operand(0));
        let mut address = self.scalar(pointer, row);
        if self.each_row(load).len() > 1 {
            address =
                self.if_row_is_on(row, address, || builder.pointer_cast(self.spare, pointer.ty()));
        }
        let element_size = Fields::of(self.source.premises.layout, load.ty())
            .map(|_| load.ty().scalar().bits() / 8);
        let Some(size) = element_size.filter(|_| load.ty().is_vector()) else {
            return builder.load(load.ty(), address).with_align(1);
        };
        // Elements are broadcast, which costs nothing straight from memory.
        let mut offsets = (0..).step_by(size as usize);
        scalars::join(builder, load.ty(), &mut |leaf| {
            builder
                .load(leaf, builder.offset(address, Value::i64(offsets.next().unwrap_or(0))))
                .with_align(1)
        })
    }

    fn retype(&self, leaves: Vec<Value>, to: Type) -> Vec<Value> {
        if leaves[0].ty().scalar() == to { leaves } else { self.regroup(&leaves, to) }
    }

    /// Does `each` part's access, and gives what a load has read the leaves of its type.
    fn per_part(&self, access: &Access, each: impl Fn(usize) -> Vec<Value>) -> Vec<Value> {
        self.by_leaf(|part| match (each(part), &access.stored) {
            (fields, None) => self.retype(fields, access.instruction.ty().scalar()),
            _ => Vec::new(),
        })
    }

    fn move_fields(&self, access: &Access, pointer: Value) -> Vec<Value> {
        if let Some(stride) = self.stride(pointer) {
            let anywhere = || self.move_anywhere(access, &self.scatter(pointer), false);
            return self.move_strided(
                access,
                &self.part_starts(pointer, stride),
                stride,
                &anywhere,
            );
        }
        let places = self.scatter(pointer);
        let guess = self.source.uniformity.shape(pointer).lanes.guess();
        let guess = guess.filter(|&stride| {
            access.fields.window(stride, access.stored.is_some(), self.source.level).is_some()
        });
        match guess.and_then(|stride| Some((stride, self.test_stride(&places, stride)?))) {
            Some((stride, (holds, starts))) => {
                let rarely = || self.move_anywhere(access, &places, false);
                self.choose(holds, || self.move_strided(access, &starts, stride, &rarely), rarely)
            }
            None => self.move_scattered(access, &places),
        }
    }

    fn move_scattered(&self, access: &Access, places: &[Scattered]) -> Vec<Value> {
        let Source { uniformity, premises, level, .. } = *self.source;
        let anywhere = || self.move_anywhere(access, places, true);
        let (load, layout) = (access.instruction, premises.layout);
        let (table, (holds, starts, places)) = match Table::of(load, uniformity, layout, level) {
            Some(table) => {
                let starts = self.table_starts(table, places);
                (table, (self.is_readable(table, &starts), starts, places.to_vec()))
            }
            None if places[0].offsets.ty().scalar() == Type::i32()
                && tables::resamples(load, uniformity, layout, level) =>
            {
                (NEARBY, self.find_nearby(places, access.fields.size))
            }
            None => return anywhere(),
        };
        let look_up =
            |part: usize| vec![self.look_up(table, starts[part], places[part], access.fields.ty)];
        self.choose(holds, || self.per_part(access, look_up), anywhere)
    }

    /// Each part is a row, and a lane's fields in all rows are one record.
    fn move_tile(&self, access: &Access, tile: Tile, starts: &[Value], stride: i64) -> Vec<Value> {
        let row_at = |place: usize| if tile.falls { starts.len() - 1 - place } else { place };
        let records = Access {
            instruction: access.instruction,
            fields: Fields { count: access.fields.count * tile.rows, ..access.fields },
            stored: access.stored.as_ref().map(|rows| {
                vec![self.step.each_part().flat_map(|place| rows[row_at(place)].clone()).collect()]
            }),
        };
        let fields =
            self.move_each_lane(&records, 0, &self.lane_addresses(starts[row_at(0)], stride));
        let mut rows = fields.chunks(access.fields.count as usize).collect::<Vec<_>>();
        rows.resize(starts.len(), &[]);
        self.per_part(access, |row| rows[row_at(row)].to_vec())
    }

    fn lane_addresses(&self, start: Value, stride: i64) -> Vec<Value> {
        let lanes = 0..i64::from(self.step.width);
        lanes
            .map(|lane| self.builder.offset(start, Value::i64(lane.wrapping_mul(stride))))
            .collect()
    }

    /// `ragged` serves a step whose lanes are partly off, where masks do not.
    fn move_strided(
        &self,
        access: &Access,
        starts: &[Value],
        stride: i64,
        ragged: &dyn Fn() -> Vec<Value>,
    ) -> Vec<Value> {
        let (level, is_store) = (self.source.level, access.stored.is_some());
        let window = access.fields.window(stride, is_store, level);
        let whole = || match Tile::of(access.instruction) {
            Some(tile) => self.move_tile(access, tile, starts, stride),
            None => self.per_part(access, |part| match window {
                Some(window) => self.move_window(access, part, starts[part], window, None),
                None => {
                    self.move_each_lane(access, part, &self.lane_addresses(starts[part], stride))
                }
            }),
        };
        let Some(flags) = &self.mask.parts else { return whole() };
        let Some(window) =
            window.filter(|window| window.pitch == 0 || access.fields.has_masks(level))
        else {
            return self.choose(self.all(flags.clone()), whole, ragged);
        };
        let masked = || {
            self.per_part(access, |part| {
                self.move_window(access, part, starts[part], window, Some(flags[part]))
            })
        };
        // Wider windows need their masks spread, and before AVX-512 masked stores are slow.
        let is_cheap =
            window.pitch <= 1 && (level == X86Level::Avx512 || !is_store) && !access.streams();
        if is_cheap { masked() } else { self.choose(self.all(flags.clone()), whole, masked) }
    }

    /// Moves one part through the run of memory that its lanes span.
    fn move_window(
        &self,
        access: &Access,
        part: usize,
        start: Value,
        window: Window,
        on: Option<Value>,
    ) -> Vec<Value> {
        let (builder, fields) = (self.builder, access.fields);
        let at = |start, elements: i64| builder.offset(start, Value::i64(elements * fields.size));
        if window.pitch == 0 {
            let spare = || builder.pointer_cast(self.spare, start.ty());
            let start = on.map_or(start, |on| builder.select(self.any([on]), start, spare()));
            return (0..fields.count)
                .map(|field| {
                    self.splat(builder.load(fields.ty, at(start, field.into())).with_align(1))
                })
                .collect();
        }
        let last = self.step.width - 1;
        let turn = |vector: Value| {
            if window.reversed { builder.shuffle(vector, vector, (0..=last).rev()) } else { vector }
        };
        let start =
            if window.reversed { at(start, -i64::from(last * window.pitch)) } else { start };
        let on = on.map(turn);
        if let Some(stored) = &access.stored {
            let fields: Vec<_> = stored[part].iter().copied().map(turn).collect();
            if access.streams() && on.is_none() && window.pitch == access.fields.count {
                self.stream_run(fields, start);
            } else {
                self.store_run(fields, start, window.pitch, on);
            }
            return Vec::new();
        }
        // Where neighbours overlap, each pitch of fields is a run of its own.
        let runs = (0..fields.count).step_by(window.pitch as usize);
        let load = |first: u32| {
            self.load_run(
                fields,
                at(start, first.into()),
                window.pitch,
                window.pitch.min(fields.count - first),
                on,
            )
        };
        runs.flat_map(load).map(turn).collect()
    }

    /// The flags of a run's vectors, in which each lane has `used` of `pitch` elements.
    fn spread(&self, on: Option<Value>, pitch: u32, used: u32) -> Vec<Value> {
        let (width, flags) = (self.step.width, self.flags_type());
        let on = on.unwrap_or(flags.const_int(1));
        let source = |element: u32| if element % pitch < used { element / pitch } else { width };
        (0..pitch)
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
        fields: Fields,
        start: Value,
        pitch: u32,
        used: u32,
        on: Option<Value>,
    ) -> Vec<Value> {
        let (builder, width, ty) = (self.builder, self.step.width, self.wide_type(fields.ty));
        let place = |index: u32, back: u32| {
            builder.offset(start, Value::i64(i64::from(index * width - back) * fields.size))
        };
        let vectors: Vec<_> = if on.is_some() {
            let load =
                |(index, flags)| builder.masked("load", ty, &[place(index, 0), flags, ty.zero()]);
            (0..).zip(self.spread(on, pitch, used)).map(load).collect()
        } else {
            // The gap after the last lane may lie past the allocation, so loads stop short of it.
            let end = pitch * width - (pitch - used);
            let load = |index: u32| match ((index + 1) * width).saturating_sub(end) {
                0 => builder.load(ty, place(index, 0)).with_align(1),
                back if back >= width => ty.poison(),
                back => builder.shuffle(
                    builder.load(ty, place(index, back)).with_align(1),
                    ty.poison(),
                    back..back + width,
                ),
            };
            (0..pitch).map(load).collect()
        };
        deinterleave(builder, &vectors).into_iter().take(used as usize).collect()
    }

    fn store_run(&self, mut fields: Vec<Value>, start: Value, pitch: u32, on: Option<Value>) {
        let (builder, used, ty) = (self.builder, fields.len() as u32, fields[0].ty());
        fields.resize(pitch as usize, ty.poison());
        let flags = (on.is_some() || used < pitch).then(|| self.spread(on, pitch, used));
        for (index, vector) in interleave(builder, &fields).into_iter().enumerate() {
            let place = builder.gep(ty, start, &[Value::i64(index as i64)]);
            match &flags {
                Some(flags) => builder.masked("store", ty, &[vector, place, flags[index]]),
                None => builder.store(vector, place).with_align(1),
            };
        }
    }

    /// Stores past the cache, if the run is aligned well enough. A line that is left partly written
    /// is slow, so without a next step to finish it the run must hold whole lines.
    fn stream_run(&self, fields: Vec<Value>, start: Value) {
        let builder = self.builder;
        let vector_bytes = fields[0].ty().scalar().bits() / 8 * self.step.width;
        let fills_lines =
            (vector_bytes * fields.len() as u32 * self.step.chunks).is_multiple_of(CACHE_LINE);
        let plain = || {
            self.store_run(fields.clone(), start, fields.len() as u32, None);
            Vec::new()
        };
        if vector_bytes < LEAST_STREAMED || !fills_lines && !self.source.has_long_rows {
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
        let widest = vector_bytes.min(self.source.level.vector_bytes());
        if self.source.has_long_rows && widest > LEAST_STREAMED {
            if_aligned(widest, &|| if_aligned(LEAST_STREAMED, &plain));
        } else {
            if_aligned(widest, &plain);
        }
    }

    /// Where it is not `hot`, short code matters more than fast code.
    fn move_anywhere(&self, access: &Access, places: &[Scattered], hot: bool) -> Vec<Value> {
        let (builder, fields) = (self.builder, access.fields);
        if fields.has_gather(self.source.level) {
            return self.per_part(access, |part| {
                let (pointers, on, ty) = (
                    self.locate(places[part], places[part].offsets),
                    self.flags(&self.mask, part),
                    self.wide_type(fields.ty),
                );
                vec![match &access.stored {
                    Some(stored) => builder.masked("scatter", ty, &[stored[part][0], pointers, on]),
                    None => builder.masked("gather", ty, &[pointers, on, ty.zero()]),
                }]
            });
        }
        if !hot {
            return self.lane_by_lane(access.instruction);
        }
        self.per_part(access, |part| {
            let place = places[part];
            let lanes = match self.mask.part(part) {
                None => scalars::split(builder, place.offsets)
                    .into_iter()
                    .map(|offset| self.locate(place, offset))
                    .collect(),
                Some(on) => {
                    let spare = self.splat(builder.pointer_cast(self.spare, place.base.ty()));
                    scalars::split(
                        builder,
                        builder.select(on, self.locate(place, place.offsets), spare),
                    )
                }
            };
            self.move_each_lane(access, part, &lanes)
        })
    }

    /// One load or store for each lane of a part, with no branch.
    fn move_each_lane(&self, access: &Access, part: usize, lanes: &[Value]) -> Vec<Value> {
        let (builder, Fields { ty, count, .. }) = (self.builder, access.fields);
        let padded = count.next_power_of_two();
        if let Some(stored) = &access.stored {
            let mut fields = stored[part].clone();
            fields.resize(padded as usize, fields[0].ty().poison());
            let whole = concatenate(builder, &interleave(builder, &fields));
            for (&pointer, first) in lanes.iter().zip((0..).step_by(padded as usize)) {
                let value = match count {
                    1 => builder.extract_element(whole, Value::i32(first)),
                    _ => builder.shuffle(whole, whole.ty().poison(), first..first + count),
                };
                builder.store(value, pointer).with_align(1);
            }
            return Vec::new();
        }
        if count == 1 {
            let mut lanes = lanes.iter();
            let mut load = |ty| {
                builder.load(ty, *lanes.next().expect("an address for each lane")).with_align(1)
            };
            return vec![scalars::join(builder, self.wide_type(ty), &mut load)];
        }
        let load = |&pointer: &Value| {
            let record = builder.load(ty.vector(count), pointer).with_align(1);
            builder.shuffle(record, record.ty().poison(), 0..padded)
        };
        let whole = concatenate(builder, &lanes.iter().map(load).collect::<Vec<_>>());
        deinterleave(builder, &slices(builder, whole, self.step.width))
            .into_iter()
            .take(count as usize)
            .collect()
    }
}
