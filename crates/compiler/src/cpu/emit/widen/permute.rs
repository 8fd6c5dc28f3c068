//! Loads whose lanes lie within a few registers' worth of memory, from which permutes pick them.

use super::Widener;
use super::access::Transfer;
use super::address::LaneAddresses;
use super::transpose::{concatenate, slices};
use crate::cpu::plan::tables::Table;
use crate::llvm::{IntPredicate, Type, Value};

/// No system has smaller pages.
const PAGE: i64 = 4096;

impl Widener<'_> {
    pub(super) fn load_from_table(
        &self,
        load: &Transfer,
        pointer: Value,
        table: Table,
    ) -> Vec<Value> {
        let addresses = self.lane_offsets(pointer);
        let starts = self.table_starts(table, &addresses);
        let look_up =
            |part: usize| vec![self.look_up(table, starts[part], addresses[part], load.fields.ty)];
        let irregular = || self.move_irregular(load, &addresses, true);
        self.choose(self.is_readable(table, &starts), || self.per_part(load, look_up), irregular)
    }

    pub(super) fn load_nearby(&self, load: &Transfer, pointer: Value, window: Table) -> Vec<Value> {
        let addresses = self.lane_offsets(pointer);
        let irregular = || self.move_irregular(load, &addresses, true);
        if addresses[0].base.is_zero() {
            return irregular();
        }
        let (fits, starts, inner) = self.find_nearby(&addresses, window, load.fields.size);
        let look_up =
            |part: usize| vec![self.look_up(window, starts[part], inner[part], load.fields.ty)];
        self.choose(fits, || self.per_part(load, look_up), irregular)
    }

    /// Where each part's table starts. A row that is off has no address to go by.
    fn table_starts(&self, table: Table, addresses: &[LaneAddresses]) -> Vec<Value> {
        let start = |(part, lanes): (usize, &LaneAddresses)| {
            let start = self.builder.offset(lanes.base, Value::i64(table.first));
            self.if_row_is_on(self.step.row(part), start, || {
                self.builder.pointer_cast(self.spare, start.ty())
            })
        };
        addresses.iter().enumerate().map(start).collect()
    }

    /// Whether the whole table may be read. The buffer may be shorter, but a lane that is on has an
    /// address in the table, and so in the same page.
    fn is_readable(&self, table: Table, starts: &[Value]) -> Value {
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

    /// Whether each part's lanes lie in a `window` that starts at its first or last lane, each
    /// window's start, and the lanes' offsets in it.
    fn find_nearby(
        &self,
        addresses: &[LaneAddresses],
        window: Table,
        size: i64,
    ) -> (Value, Vec<Value>, Vec<LaneAddresses>) {
        let (builder, ints) = (self.builder, self.wide_type(Type::i32()));
        let (mut starts, mut inner, mut tests) = (Vec::new(), Vec::new(), Vec::new());
        for (part, &lanes) in addresses.iter().enumerate() {
            let offsets = builder.freeze(lanes.offsets);
            let ends = [0, self.step.width - 1]
                .map(|lane| builder.extract_element(offsets, Value::i32(lane)));
            let lowest = builder.intrinsic("smin", &[Type::i32()], &ends);
            let bytes =
                builder.mul(builder.sub(offsets, self.splat(lowest)), ints.const_int(lanes.unit));
            let stray = builder.and(bytes, ints.const_int(!(i64::from(window.bytes) - size)));
            let fits = builder.icmp(IntPredicate::LLVMIntEQ, stray, ints.zero());
            tests.push(builder.and(fits, self.flags(&self.mask, part)));
            starts.push(
                self.locate(LaneAddresses { base: builder.freeze(lanes.base), ..lanes }, lowest),
            );
            inner.push(LaneAddresses { offsets: bytes, unit: 1, ..lanes });
        }
        (builder.and(self.all(tests), self.is_readable(window, &starts)), starts, inner)
    }

    /// One part's elements of type `ty`.
    fn look_up(&self, table: Table, start: Value, lanes: LaneAddresses, ty: Type) -> Value {
        let (builder, width, native) =
            (self.builder, self.step.width, self.plan.isa.native_width());
        let words = Type::i32().vector(native);
        let load = |index: u32| {
            builder.load(words, builder.gep(words, start, &[Value::i32(index)])).with_align(1)
        };
        let registers: Vec<_> = (0..table.bytes / (4 * native)).map(load).collect();

        let offsets =
            builder.resize_signed(builder.freeze(lanes.offsets), self.wide_type(Type::i32()));
        let padded = builder.shuffle(
            offsets,
            offsets.ty().zero(),
            (0..width.max(native)).map(|lane| lane.min(width)),
        );
        let find = |offsets: Value| {
            let bytes = builder.sub(
                builder.mul(offsets, words.const_int(lanes.unit)),
                words.const_int(table.first),
            );
            let word = self.permute(&registers, builder.lshr(bytes, words.const_int(2)));
            builder.lshr(
                word,
                builder.and(builder.shl(bytes, words.const_int(3)), words.const_int(24)),
            )
        };
        let found: Vec<_> = slices(builder, padded, native).into_iter().map(find).collect();
        let found = slices(builder, concatenate(builder, &found), width)[0];
        builder.bitcast(
            builder.resize_unsigned(found, self.wide_type(Type::int(ty.bits()))),
            self.wide_type(ty),
        )
    }

    fn permute(&self, registers: &[Value], indices: Value) -> Value {
        let builder = self.builder;
        let permute =
            self.plan.isa.permute.expect("tables are planned only where there are permutes");
        if registers.len() <= permute.sources {
            return (permute.emit)(builder, registers, indices);
        }
        let (low, high) = registers.split_at(registers.len() / 2);
        let middle = indices.ty().const_int(i64::from(indices.ty().lanes()) * low.len() as i64);
        let is_low = builder.icmp(IntPredicate::LLVMIntULT, indices, middle);
        builder.select(is_low, self.permute(low, indices), self.permute(high, indices))
    }
}
