//! Runs an instruction for one lane after another: the way for all that has no vector form.

use super::Widener;
use crate::analysis::effects;
use crate::cpu::prepare::atomics;
use crate::cpu::scalars;
use crate::llvm::{IntPredicate, Opcode, RmwOp, Type, Value};

impl Widener<'_> {
    /// A loop over the lanes that are on. Operands and results pass through arrays on the stack.
    pub(super) fn lane_by_lane(&self, instruction: Value) -> Vec<Value> {
        let (builder, parts) = (self.builder, self.step.parts());
        // An address from one base takes less room as an offset.
        let pointer = effects::address(instruction).filter(|&pointer| !self.is_uniform(pointer));
        let places = pointer
            .map(|pointer| self.scatter(pointer))
            .filter(|places| places.iter().all(|place| place.base == places[0].base));
        let located = pointer.zip(places).map(|(pointer, places)| {
            (
                pointer,
                places[0],
                self.spill(&places.iter().map(|place| place.offsets).collect::<Vec<_>>()),
            )
        });
        let needs_spill = |operand: &Value| {
            !self.is_uniform(*operand) && located.is_none_or(|located| located.0 != *operand)
        };
        let spilled: Vec<(Value, Vec<Value>)> = (instruction.operands().filter(needs_spill))
            .map(|operand| {
                (
                    operand,
                    self.vectors(operand).chunks(parts).map(|leaf| self.spill(leaf)).collect(),
                )
            })
            .collect();
        let result_leaves =
            if instruction.is_used() { scalars::types(instruction.ty()) } else { Vec::new() };
        let results: Vec<_> = result_leaves.iter().map(|&leaf| self.lane_array(leaf)).collect();

        self.each_lane(instruction.is_atomic(), |lane| {
            let entry = |array, leaf: Type| builder.gep_in_bounds(leaf.stored(), array, &[lane]);
            let copy = builder.copy(instruction, |operand| {
                if let Some((_, place, offsets)) = located.filter(|located| located.0 == operand) {
                    let ty = place.offsets.ty().scalar();
                    return builder.pointer_cast(
                        self.locate(place, builder.load(ty, entry(offsets, ty))),
                        operand.ty(),
                    );
                }
                let Some((_, arrays)) = spilled.iter().find(|(spilled, _)| *spilled == operand)
                else {
                    return self.scalar(operand, 0);
                };
                let mut arrays = arrays.iter();
                scalars::join(builder, operand.ty(), &mut |leaf| {
                    let place = entry(*arrays.next().expect("an array for each leaf"), leaf);
                    builder.resize_unsigned(builder.load(leaf.stored(), place), leaf)
                })
            });
            if !results.is_empty() {
                for (leaf, &array) in scalars::split(builder, copy).into_iter().zip(&results) {
                    builder.store(
                        builder.resize_unsigned(leaf, leaf.ty().stored()),
                        entry(array, leaf.ty()),
                    );
                }
            }
        });

        let reload = |(&leaf, array): (&Type, Value)| {
            let stored = self.wide_type(leaf.stored());
            self.step.each_part().map(move |part| {
                let vector = builder
                    .load(stored, builder.gep_in_bounds(stored, array, &[Value::i64(part as i64)]));
                builder.resize_unsigned(vector, self.wide_type(leaf))
            })
        };
        let vectors = result_leaves.iter().zip(results).flat_map(reload).collect();
        if instruction.is_used() { vectors } else { self.unused(instruction) }
    }

    /// Stand-ins for a result that nothing reads.
    pub(super) fn unused(&self, instruction: Value) -> Vec<Value> {
        let leaves = scalars::types(instruction.ty()).into_iter();
        leaves.flat_map(|leaf| vec![self.wide_type(leaf).poison(); self.step.parts()]).collect()
    }

    fn lane_array(&self, leaf: Type) -> Value {
        self.builder.variable(self.wide_type(leaf.stored()).array(self.step.parts() as u64))
    }

    fn spill(&self, parts: &[Value]) -> Value {
        let leaf = parts[0].ty().scalar();
        let (array, stored) = (self.lane_array(leaf), self.wide_type(leaf.stored()));
        for (&part, index) in parts.iter().zip(0..) {
            let place = self.builder.gep_in_bounds(stored, array, &[Value::i64(index)]);
            self.builder.store(self.builder.resize_unsigned(part, stored), place);
        }
        array
    }

    /// A `hot` loop gets a second form, for steps in which all lanes are on.
    fn each_lane(&self, hot: bool, body: impl Fn(Value)) {
        let builder = self.builder;
        let unrolled = if hot { 4 } else { 1 };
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
            Some(parts) if hot => {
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
        let [top, after] = [(); 2].map(|()| builder.new_block());
        let before = builder.br(top).block();
        builder.move_to_end(top);
        let left = builder.phi(Type::i64());
        body(builder.intrinsic("cttz", &[Type::i64()], &[left, Value::bool(true)]));
        let rest = builder.and(left, builder.sub(left, Value::i64(1)));
        left.add_incoming(all, before);
        left.add_incoming(rest, builder.block());
        builder.cond_br(builder.icmp(IntPredicate::LLVMIntNE, rest, Value::i64(0)), top, after);
        builder.move_to_end(after);
    }

    /// Turns all lanes' updates of one address into one update. `None` if they do not combine.
    pub(super) fn combine_atomic(&self, update: Value) -> Option<Vec<Value>> {
        use RmwOp::*;
        if !update.is(Opcode::LLVMAtomicRMW)
            || !self.is_uniform(update.operand(0))
            || !update.ty().is_int()
        {
            return None;
        }
        let (builder, op, ty) = (self.builder, update.rmw_op(), self.wide_type(update.ty()));
        let least = i64::MIN >> (64 - update.ty().bits());
        let (reduction, neutral) = match op {
            LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => ("add", 0),
            _ if update.is_used() => return None,
            LLVMAtomicRMWBinOpAnd => ("and", -1),
            LLVMAtomicRMWBinOpOr => ("or", 0),
            LLVMAtomicRMWBinOpXor => ("xor", 0),
            LLVMAtomicRMWBinOpMax => ("smax", least),
            LLVMAtomicRMWBinOpMin => ("smin", !least),
            LLVMAtomicRMWBinOpUMax => ("umax", 0),
            LLVMAtomicRMWBinOpUMin => ("umin", -1),
            _ => return None,
        };
        let own = |(part, value)| {
            self.mask
                .part(part)
                .map_or(value, |on| builder.select(on, value, ty.const_int(neutral)))
        };
        let parts: Vec<_> =
            self.vectors(update.operand(1)).into_iter().enumerate().map(own).collect();
        let values = super::transpose::concatenate(builder, &parts);
        let total =
            builder.intrinsic(&format!("vector.reduce.{reduction}"), &[values.ty()], &[values]);
        let old =
            builder.atomic_rmw(op, self.scalar(update.operand(0), 0), total, update.ordering());
        old.set_metadata(atomics::DEFERRED, update.metadata(atomics::DEFERRED));
        if !update.is_used() {
            return Some(self.unused(update));
        }

        // Each lane sees the updates of the lanes before it.
        let lanes = self.step.lanes();
        let shift = |sums: Value, by: u32| {
            builder.shuffle(sums.ty().zero(), sums, lanes - by..2 * lanes - by)
        };
        let sums = (0..lanes.ilog2())
            .fold(values, |sums, level| builder.add(sums, shift(sums, 1 << level)));
        let opcode = if op == LLVMAtomicRMWBinOpAdd { Opcode::LLVMAdd } else { Opcode::LLVMSub };
        let seen = builder.binary(opcode, builder.splat(old, lanes), builder.sub(sums, values));
        Some(super::transpose::slices(builder, seen, self.step.width))
    }
}
