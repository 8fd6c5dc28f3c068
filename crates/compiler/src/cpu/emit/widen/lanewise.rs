//! Runs an instruction for one lane after another: the way for all that has no vector form.

use super::Widener;
use crate::analysis::effects;
use crate::cpu::components;
use crate::cpu::plan::access::Reduction;
use crate::cpu::prepare::deferred::DEFERRED;
use crate::cpu::tuning::step::ATOMIC_LANES_UNROLLED;
use crate::llvm::{Opcode, RmwOp, Type, Value};

impl Widener<'_> {
    /// A loop over the lanes that are on. Operands and results pass through arrays on the stack.
    pub(super) fn lane_by_lane(&self, instruction: Value) -> Vec<Value> {
        let (builder, parts) = (self.builder, self.step.parts());
        // An address from one base takes less room as an offset.
        let pointer = effects::address(instruction).filter(|&pointer| !self.is_uniform(pointer));
        let addresses = pointer
            .map(|pointer| self.lane_offsets(pointer))
            .filter(|addresses| addresses.iter().all(|address| address.base == addresses[0].base));
        let located = pointer.zip(addresses).map(|(pointer, addresses)| {
            (
                pointer,
                addresses[0],
                self.spill(&addresses.iter().map(|address| address.offsets).collect::<Vec<_>>()),
            )
        });
        let needs_spill = |operand: &Value| {
            !self.is_uniform(*operand) && located.is_none_or(|located| located.0 != *operand)
        };
        let spilled: Vec<(Value, Vec<Value>)> = (instruction.operands().filter(needs_spill))
            .map(|operand| {
                (
                    operand,
                    self.vectors(operand)
                        .chunks(parts)
                        .map(|component| self.spill(component))
                        .collect(),
                )
            })
            .collect();
        let result_components =
            if instruction.is_used() { components::types(instruction.ty()) } else { Vec::new() };
        let results: Vec<_> =
            result_components.iter().map(|&component| self.lane_array(component)).collect();

        self.each_lane(instruction.is_atomic(), |lane| {
            let entry =
                |array, component: Type| builder.gep_in_bounds(component.stored(), array, &[lane]);
            let copy = builder.copy(instruction, |operand| {
                if let Some((_, address, offsets)) = located.filter(|located| located.0 == operand)
                {
                    let ty = address.offsets.ty().scalar();
                    return builder.pointer_cast(
                        self.locate(address, builder.load(ty, entry(offsets, ty))),
                        operand.ty(),
                    );
                }
                let Some((_, arrays)) = spilled.iter().find(|(spilled, _)| *spilled == operand)
                else {
                    return self.scalar(operand, 0);
                };
                let mut arrays = arrays.iter();
                components::join(builder, operand.ty(), &mut |component| {
                    let address =
                        entry(*arrays.next().expect("an array for each component"), component);
                    builder.resize_unsigned(builder.load(component.stored(), address), component)
                })
            });
            if !results.is_empty() {
                for (component, &array) in
                    components::split(builder, copy).into_iter().zip(&results)
                {
                    builder.store(
                        builder.resize_unsigned(component, component.ty().stored()),
                        entry(array, component.ty()),
                    );
                }
            }
        });

        let reload = |(&component, array): (&Type, Value)| {
            let stored = self.wide_type(component.stored());
            self.step.each_part().map(move |part| {
                let vector = builder
                    .load(stored, builder.gep_in_bounds(stored, array, &[Value::i64(part as i64)]));
                builder.resize_unsigned(vector, self.wide_type(component))
            })
        };
        let vectors = result_components.iter().zip(results).flat_map(reload).collect();
        if instruction.is_used() { vectors } else { self.unused(instruction) }
    }

    /// Stand-ins for a result that nothing reads.
    pub(super) fn unused(&self, instruction: Value) -> Vec<Value> {
        let components = components::types(instruction.ty()).into_iter();
        components
            .flat_map(|component| vec![self.wide_type(component).poison(); self.step.parts()])
            .collect()
    }

    fn lane_array(&self, component: Type) -> Value {
        self.builder.variable(self.wide_type(component.stored()).array(self.step.parts() as u64))
    }

    fn spill(&self, parts: &[Value]) -> Value {
        let component = parts[0].ty().scalar();
        let (array, stored) = (self.lane_array(component), self.wide_type(component.stored()));
        for (&part, index) in parts.iter().zip(0..) {
            let address = self.builder.gep_in_bounds(stored, array, &[Value::i64(index)]);
            self.builder.store(self.builder.resize_unsigned(part, stored), address);
        }
        array
    }

    /// A `hot` loop gets a second form, for steps in which all lanes are on.
    fn each_lane(&self, hot: bool, body: impl Fn(Value)) {
        let builder = self.builder;
        let unrolled = if hot { ATOMIC_LANES_UNROLLED } else { 1 };
        let every_lane = || {
            builder.count(Value::i64(0), Value::i64(self.step.lanes().into()), unrolled, |first| {
                (0..unrolled).for_each(|lane| body(builder.add(first, Value::i64(lane.into()))));
            });
            Vec::new()
        };
        let some_lanes = |parts: &[Value]| {
            self.each_set_lane(parts, &body);
            Vec::new()
        };
        match &self.mask.parts {
            None => every_lane(),
            Some(parts) if hot && !self.has_lanes_off => {
                self.choose(self.all(parts.clone()), every_lane, || some_lanes(parts))
            }
            Some(parts) => some_lanes(parts),
        };
    }

    fn each_set_lane(&self, parts: &[Value], body: &dyn Fn(Value)) {
        let builder = self.builder;
        let placed = parts.iter().zip(0..).map(|(&flags, part)| {
            let bits = builder.resize_unsigned(self.bits(flags), Type::i64());
            builder.shl(bits, Value::i64(part * i64::from(self.step.width)))
        });
        let all = placed.reduce(|a, b| builder.or(a, b)).expect("a step has parts");
        builder.each_set_bit(all, body);
    }

    /// Turns all lanes' updates of one address into one update.
    pub(super) fn combine_atomic(&self, update: Value, reduction: Reduction) -> Vec<Value> {
        let (builder, op, ty) = (self.builder, update.rmw_op(), self.wide_type(update.ty()));
        let own = |(part, value)| {
            self.mask
                .part(part)
                .map_or(value, |on| builder.select(on, value, ty.const_int(reduction.identity)))
        };
        let parts: Vec<_> =
            self.vectors(update.operand(1)).into_iter().enumerate().map(own).collect();
        let values = super::transpose::concatenate(builder, &parts);
        let total = builder.intrinsic(
            &format!("vector.reduce.{}", reduction.name),
            &[values.ty()],
            &[values],
        );
        let old =
            builder.atomic_rmw(op, self.scalar(update.operand(0), 0), total, update.ordering());
        old.set_metadata(DEFERRED, update.metadata(DEFERRED));
        if !update.is_used() {
            return self.unused(update);
        }

        // Each lane sees the updates of the lanes before it.
        let lanes = self.step.lanes();
        let shift = |sums: Value, by: u32| {
            builder.shuffle(sums.ty().zero(), sums, lanes - by..2 * lanes - by)
        };
        let sums = (0..lanes.ilog2())
            .fold(values, |sums, level| builder.add(sums, shift(sums, 1 << level)));
        let opcode =
            if op == RmwOp::LLVMAtomicRMWBinOpAdd { Opcode::LLVMAdd } else { Opcode::LLVMSub };
        let seen = builder.binary(opcode, builder.splat(old, lanes), builder.sub(sums, values));
        super::transpose::slices(builder, seen, self.step.width)
    }
}
