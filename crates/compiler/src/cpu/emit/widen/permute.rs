//! Reads a [`Table`] through registers.

use super::Widener;
use super::address::Scattered;
use super::transpose::{concatenate, slices};
use crate::cpu::plan::tables::Table;
use crate::llvm::{IntPredicate, Type, Value};

const PAGE: i64 = 4096;

/// The words in a register.
const WORDS: u32 = 16;

pub const NEARBY: Table = Table { first: 0, bytes: 128 };

impl Widener<'_> {
    /// Where each part's table starts. A row that is off has no address to go by.
    pub(super) fn table_starts(&self, table: Table, places: &[Scattered]) -> Vec<Value> {
        let start = |(part, place): (usize, &Scattered)| {
            let start = self.builder.offset(place.base, Value::i64(table.first));
            self.if_row_is_on(self.step.row(part), start, || {
                self.builder.pointer_cast(self.spare, start.ty())
            })
        };
        places.iter().enumerate().map(start).collect()
    }

    /// Whether the whole table may be read. The buffer may be shorter, but a lane that is on has an
    /// address in the table, and so in the same page.
    pub(super) fn is_readable(&self, table: Table, starts: &[Value]) -> Value {
        let builder = self.builder;
        let fits = |&start: &Value| {
            let in_page =
                builder.and(builder.pointer_cast(start, Type::i64()), Value::i64(PAGE - 1));
            builder.icmp(
                IntPredicate::LLVMIntULE,
                in_page,
                Value::i64(PAGE - i64::from(table.bytes)),
            )
        };
        starts.iter().map(fits).reduce(|a, b| builder.and(a, b)).expect("a step has parts")
    }

    /// If each part's lanes prove to lie in a [`NEARBY`] table, as the first value says: its start, and
    /// their places in it. The lowest lane is taken to be at either end.
    pub(super) fn find_nearby(
        &self,
        places: &[Scattered],
        size: i64,
    ) -> (Value, Vec<Value>, Vec<Scattered>) {
        let (builder, ints) = (self.builder, self.wide_type(Type::i32()));
        let (mut starts, mut inner, mut tests) = (Vec::new(), Vec::new(), Vec::new());
        for (part, &place) in places.iter().enumerate() {
            let offsets = builder.freeze(place.offsets);
            let ends = [0, self.step.width - 1]
                .map(|lane| builder.extract_element(offsets, Value::i32(lane)));
            let lowest = builder.intrinsic("smin", &[Type::i32()], &ends);
            let bytes =
                builder.mul(builder.sub(offsets, self.splat(lowest)), ints.const_int(place.unit));
            let stray = builder.and(bytes, ints.const_int(!(i64::from(NEARBY.bytes) - size)));
            let fits = builder.icmp(IntPredicate::LLVMIntEQ, stray, ints.zero());
            tests.push(builder.and(fits, self.flags(&self.mask, part)));
            starts
                .push(self.locate(Scattered { base: builder.freeze(place.base), ..place }, lowest));
            inner.push(Scattered { offsets: bytes, unit: 1, ..place });
        }
        (builder.and(self.all(tests), self.is_readable(NEARBY, &starts)), starts, inner)
    }

    /// One part's elements of type `ty`.
    pub(super) fn look_up(&self, table: Table, start: Value, place: Scattered, ty: Type) -> Value {
        let (builder, words, width) = (self.builder, Type::i32().vector(WORDS), self.step.width);
        let load = |index: u32| {
            builder.load(words, builder.gep(words, start, &[Value::i32(index)])).with_align(1)
        };
        let registers: Vec<_> = (0..table.bytes / (4 * WORDS)).map(load).collect();

        let offsets =
            builder.resize_signed(builder.freeze(place.offsets), self.wide_type(Type::i32()));
        let padded = builder.shuffle(
            offsets,
            offsets.ty().zero(),
            (0..width.max(WORDS)).map(|lane| lane.min(width)),
        );
        let find = |offsets: Value| {
            let bytes = builder.sub(
                builder.mul(offsets, words.const_int(place.unit)),
                words.const_int(table.first),
            );
            let word = self.permute(&registers, builder.lshr(bytes, words.const_int(2)));
            builder.lshr(
                word,
                builder.and(builder.shl(bytes, words.const_int(3)), words.const_int(24)),
            )
        };
        let found: Vec<_> = slices(builder, padded, WORDS).into_iter().map(find).collect();
        let found = slices(builder, concatenate(builder, &found), width)[0];
        builder.bitcast(
            builder.resize_unsigned(found, self.wide_type(Type::int(ty.bits()))),
            self.wide_type(ty),
        )
    }

    fn permute(&self, registers: &[Value], indices: Value) -> Value {
        let builder = self.builder;
        match *registers {
            [only] => builder.intrinsic("x86.avx512.permvar.si.512", &[], &[only, indices]),
            [low, high] => {
                builder.intrinsic("x86.avx512.vpermi2var.d.512", &[], &[low, indices, high])
            }
            _ => {
                let (low, high) = registers.split_at(registers.len() / 2);
                let middle = indices.ty().const_int(i64::from(WORDS) * low.len() as i64);
                let is_low = builder.icmp(IntPredicate::LLVMIntULT, indices, middle);
                builder.select(is_low, self.permute(low, indices), self.permute(high, indices))
            }
        }
    }
}
