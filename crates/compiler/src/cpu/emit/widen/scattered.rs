//! Loads and stores that take an address for each lane.

use super::Widener;
use super::access::Transfer;
use super::address::LaneAddresses;
use super::transpose::{concatenate, deinterleave, interleave, slices};
use crate::cpu::components;
use crate::cpu::plan::fields::Fields;
use crate::cpu::plan::tiles::Tile;
use crate::llvm::{IntPredicate, Value};

impl Widener<'_> {
    /// Each part is a row, and a lane's fields in all rows are one record.
    pub(super) fn move_tile(
        &self,
        transfer: &Transfer,
        tile: Tile,
        starts: &[Value],
        stride: i64,
    ) -> Vec<Value> {
        let row_at =
            |position: usize| if tile.reversed { starts.len() - 1 - position } else { position };
        let records = Transfer {
            instruction: transfer.instruction,
            can_gather: false,
            blends: false,
            fields: Fields { count: transfer.fields.count * tile.rows, ..transfer.fields },
            stored: transfer.stored.as_ref().map(|rows| {
                vec![
                    self.step
                        .each_part()
                        .flat_map(|position| rows[row_at(position)].clone())
                        .collect(),
                ]
            }),
        };
        let fields =
            self.move_each_lane(&records, 0, &self.lane_addresses(starts[row_at(0)], stride));
        let mut rows = fields.chunks(transfer.fields.count as usize).collect::<Vec<_>>();
        rows.resize(starts.len(), &[]);
        self.per_part(transfer, |row| rows[row_at(row)].to_vec())
    }

    pub(super) fn lane_addresses(&self, start: Value, stride: i64) -> Vec<Value> {
        let lanes = 0..i64::from(self.step.width);
        lanes
            .map(|lane| self.builder.offset(start, Value::i64(lane.wrapping_mul(stride))))
            .collect()
    }

    /// Sends the lanes that are off to spare memory.
    pub(super) fn or_spare(&self, addresses: Vec<Value>, flags: Value) -> Vec<Value> {
        let (builder, bits) = (self.builder, self.bits(flags));
        let spare = builder.pointer_cast(self.spare, addresses[0].ty());
        let choose = |(address, lane): (Value, u32)| {
            let bit = builder.and(bits, bits.ty().const_int(1 << lane));
            builder.select(
                builder.icmp(IntPredicate::LLVMIntNE, bit, bit.ty().zero()),
                address,
                spare,
            )
        };
        addresses.into_iter().zip(0..).map(choose).collect()
    }

    /// Where it is not `hot`, short code matters more than fast code.
    pub(super) fn move_irregular(
        &self,
        transfer: &Transfer,
        addresses: &[LaneAddresses],
        hot: bool,
    ) -> Vec<Value> {
        let (builder, fields) = (self.builder, transfer.fields);
        if transfer.can_gather {
            return self.per_part(transfer, |part| {
                let (pointers, on, ty) = (
                    self.locate(addresses[part], addresses[part].offsets),
                    self.flags(&self.mask, part),
                    self.wide_type(fields.ty),
                );
                vec![match &transfer.stored {
                    Some(stored) => builder.masked("scatter", ty, &[stored[part][0], pointers, on]),
                    None => builder.masked("gather", ty, &[pointers, on, ty.zero()]),
                }]
            });
        }
        if !hot {
            return self.lane_by_lane(transfer.instruction);
        }
        self.per_part(transfer, |part| {
            let lanes = addresses[part];
            let lanes = match self.mask.part(part) {
                None => components::split(builder, lanes.offsets)
                    .into_iter()
                    .map(|offset| self.locate(lanes, offset))
                    .collect(),
                Some(on) => {
                    let spare = self.splat(builder.pointer_cast(self.spare, lanes.base.ty()));
                    components::split(
                        builder,
                        builder.select(on, self.locate(lanes, lanes.offsets), spare),
                    )
                }
            };
            self.move_each_lane(transfer, part, &lanes)
        })
    }

    /// One load or store for each lane of a part, with no branch.
    pub(super) fn move_each_lane(
        &self,
        transfer: &Transfer,
        part: usize,
        lanes: &[Value],
    ) -> Vec<Value> {
        let (builder, Fields { ty, count, .. }) = (self.builder, transfer.fields);
        let padded = count.next_power_of_two();
        if let Some(stored) = &transfer.stored {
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
            return vec![components::join(builder, self.wide_type(ty), &mut load)];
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
