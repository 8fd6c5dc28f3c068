//! Emits each load, store and atomic operation as its [`Access`] plans it.

use ferrule_binary::code::cpu::LOCAL_MARGIN_BYTES;

use super::{Wide, Widener};
use crate::cpu::components;
use crate::cpu::plan::access::{Access, Addressing, Masking, Strided, VectorAccess};
use crate::cpu::plan::fields::Fields;
use crate::cpu::prepare::prefetch;
use crate::cpu::tuning::access::CACHE_LINE;
use crate::library::space;
use crate::llvm::{Opcode, Ordering, Type, Value};

/// A vector load or store that is being emitted.
pub struct Transfer {
    pub instruction: Value,
    pub fields: Fields,
    pub can_gather: bool,
    pub blends: bool,
    /// For a store, each part's fields.
    pub stored: Option<Vec<Vec<Value>>>,
}

impl Widener<'_> {
    pub(super) fn emit_access(&self, instruction: Value, pointer: Value) -> Wide {
        let is_store = instruction.is(Opcode::LLVMStore);
        let is_shared = pointer.ty().address_space() != space::LOCAL;
        if is_shared && !instruction.is_atomic() && instruction.is_volatile() {
            // The vector form is not volatile, and must still not leave a loop that another group ends.
            self.builder.fence(Ordering::LLVMAtomicOrderingSequentiallyConsistent, true);
        }
        match self.plan.accesses[&instruction] {
            Access::Uniform if is_store => {
                Wide::uniform(self.builder.copy(instruction, |operand| self.scalar(operand, 0)))
            }
            Access::Uniform => Wide::strided(
                self.each_row(instruction).map(|row| self.load_for_row(instruction, row)),
                0,
            ),
            Access::SameAddress | Access::LaneByLane => {
                Wide::Vectors(self.lane_by_lane(instruction))
            }
            Access::CombinedAtomic(reduction) => {
                Wide::Vectors(self.combine_atomic(instruction, reduction))
            }
            Access::Vector(VectorAccess {
                fields,
                addressing,
                can_gather,
                blends,
                has_hot_fallback,
            }) => {
                let stored = is_store.then(|| self.stored_fields(instruction.operand(0), fields));
                let transfer = Transfer { instruction, fields, can_gather, blends, stored };
                Wide::Vectors(self.move_fields(&transfer, pointer, addressing, has_hot_fallback))
            }
        }
    }

    fn stored_fields(&self, value: Value, fields: Fields) -> Vec<Vec<Value>> {
        let mut vectors = self.vectors(value);
        if fields.ty != value.ty().scalar() {
            // An element that was never set must not poison the others in its word.
            vectors.iter_mut().for_each(|component| *component = self.builder.freeze(*component));
        }
        self.step
            .each_part()
            .map(|part| self.retype(self.components_of(&vectors, part), fields.ty))
            .collect()
    }

    fn move_fields(
        &self,
        transfer: &Transfer,
        pointer: Value,
        addressing: Addressing,
        is_hot: bool,
    ) -> Vec<Value> {
        match addressing {
            Addressing::Strided { stride, form } => {
                let irregular =
                    || self.move_irregular(transfer, &self.lane_offsets(pointer), is_hot);
                self.move_strided(
                    transfer,
                    &self.part_starts(pointer, stride),
                    stride,
                    form,
                    is_hot,
                    &irregular,
                )
            }
            Addressing::Speculated { stride, run, masking } => {
                let (addresses, form) =
                    (self.lane_offsets(pointer), Strided::Interleaved(run, masking));
                let (holds, starts) = self.test_stride(&addresses, stride);
                let irregular = |is_hot| self.move_irregular(transfer, &addresses, is_hot);
                let strided = || {
                    self.move_strided(transfer, &starts, stride, form, false, &|| irregular(false))
                };
                self.choose(holds, strided, || irregular(is_hot))
            }
            Addressing::Table(table) => self.load_from_table(transfer, pointer, table),
            Addressing::Nearby(window) => self.load_nearby(transfer, pointer, window),
            Addressing::Irregular => {
                self.move_irregular(transfer, &self.lane_offsets(pointer), true)
            }
        }
    }

    /// `irregular` serves a step whose lanes are partly off, where masks do not.
    fn move_strided(
        &self,
        transfer: &Transfer,
        starts: &[Value],
        stride: i64,
        form: Strided,
        is_hot: bool,
        irregular: &dyn Fn() -> Vec<Value>,
    ) -> Vec<Value> {
        let interleaved = |run, flags: Option<&Vec<Value>>| {
            self.per_part(transfer, |part| {
                self.move_interleaved(transfer, part, starts[part], run, flags.map(|it| it[part]))
            })
        };
        if matches!(form, Strided::Interleaved(..)) {
            self.prefetch_next_group(transfer, starts, stride);
        }
        let unmasked = || match form {
            Strided::Interleaved(run, _) => interleaved(run, None),
            Strided::Sparse => self.per_part(transfer, |part| {
                self.move_each_lane(transfer, part, &self.lane_addresses(starts[part], stride))
            }),
            Strided::Tiled(tile) => self.move_tile(transfer, tile, starts, stride),
        };
        let Some(flags) = &self.mask.parts else { return unmasked() };
        match form {
            Strided::Interleaved(run, Masking::Always) => interleaved(run, Some(flags)),
            Strided::Interleaved(run, Masking::IfNeeded) if self.has_lanes_off => {
                interleaved(run, Some(flags))
            }
            Strided::Sparse if self.may_read_all_lanes(transfer, stride) => unmasked(),
            Strided::Sparse if is_hot => {
                let masked = || {
                    self.per_part(transfer, |part| {
                        let lanes =
                            self.or_spare(self.lane_addresses(starts[part], stride), flags[part]);
                        self.move_each_lane(transfer, part, &lanes)
                    })
                };
                if self.has_lanes_off {
                    masked()
                } else {
                    self.choose(self.all(flags.clone()), unmasked, masked)
                }
            }
            _ if self.has_lanes_off => irregular(),
            Strided::Interleaved(run, Masking::IfNeeded) => {
                self.choose(self.all(flags.clone()), unmasked, || interleaved(run, Some(flags)))
            }
            _ => self.choose(self.all(flags.clone()), unmasked, irregular),
        }
    }

    /// Some lane is on, and reads local memory. The others then lie in that memory or in its margins.
    fn may_read_all_lanes(&self, transfer: &Transfer, stride: i64) -> bool {
        let span = stride.unsigned_abs().saturating_mul(self.step.columns().into());
        transfer.stored.is_none()
            && transfer.instruction.operand(0).ty().address_space() == space::LOCAL
            && self.step.rows == 1
            && span <= LOCAL_MARGIN_BYTES
    }

    fn prefetch_next_group(&self, transfer: &Transfer, starts: &[Value], stride: i64) {
        let Some(distance) = prefetch::distance(transfer.instruction) else { return };
        let bytes = stride.unsigned_abs() * u64::from(self.step.columns());
        // The operands ask for data to read, in all levels of the cache.
        let [read, locality, data] = [0, 3, 1].map(Value::i32);
        for &start in starts.iter().step_by(self.step.parts_per_row as usize) {
            for line in (0..bytes as i64).step_by(CACHE_LINE as usize) {
                let ahead = Value::i64(distance.wrapping_add(stride.signum() * line));
                let address = self.builder.offset(start, ahead);
                self.builder.intrinsic(
                    "prefetch",
                    &[address.ty()],
                    &[address, read, locality, data],
                );
            }
        }
    }

    fn load_for_row(&self, load: Value, row: usize) -> Value {
        let (builder, pointer) = (self.builder, load.operand(0));
        let mut address = self.scalar(pointer, row);
        if self.each_row(load).len() > 1 {
            address =
                self.if_row_is_on(row, address, || builder.pointer_cast(self.spare, pointer.ty()));
        }
        let element_size =
            Fields::of(self.plan.premises.layout, load.ty()).map(|_| load.ty().scalar().bits() / 8);
        let Some(size) = element_size.filter(|_| load.ty().is_vector()) else {
            return builder.load(load.ty(), address).with_align(1);
        };
        // Elements are broadcast, which costs nothing straight from memory.
        let mut offsets = (0..).step_by(size as usize);
        components::join(builder, load.ty(), &mut |component| {
            builder
                .load(component, builder.offset(address, Value::i64(offsets.next().unwrap_or(0))))
                .with_align(1)
        })
    }

    fn retype(&self, components: Vec<Value>, to: Type) -> Vec<Value> {
        if components[0].ty().scalar() == to { components } else { self.regroup(&components, to) }
    }

    /// Does `each` part's access, and gives what a load has read the components of its type.
    pub(super) fn per_part(
        &self,
        transfer: &Transfer,
        each: impl Fn(usize) -> Vec<Value>,
    ) -> Vec<Value> {
        self.by_component(|part| match (each(part), &transfer.stored) {
            (fields, None) => self.retype(fields, transfer.instruction.ty().scalar()),
            _ => Vec::new(),
        })
    }
}
