//! Runs an instruction for one lane after another: the way for all that has no vector form.

use super::Widener;
use crate::llvm::{IntPredicate, Opcode, RmwOp, Type, Value};
use crate::x86::leaves;

impl Widener<'_> {
    /// A loop over the lanes that are on. Operands and results pass through arrays on the stack.
    pub(super) fn lane_by_lane(&self, instruction: Value) -> Vec<Value> {
        let (builder, parts) = (self.builder, self.step.parts());
        let spilled: Vec<(Value, Vec<Value>)> = (instruction
            .operands()
            .filter(|&operand| !self.is_uniform(operand)))
        .map(|operand| {
            (operand, self.vectors(operand).chunks(parts).map(|leaf| self.spill(leaf)).collect())
        })
        .collect();
        let result_leaves =
            if instruction.is_used() { leaves::types(instruction.ty()) } else { Vec::new() };
        let results: Vec<_> = result_leaves.iter().map(|&leaf| self.lane_array(leaf)).collect();

        self.each_lane(|lane| {
            let entry =
                |array, leaf| builder.gep_in_bounds(leaves::stored_type(leaf), array, &[lane]);
            let copy = builder.copy(instruction, |operand| {
                let Some((_, arrays)) = spilled.iter().find(|(spilled, _)| *spilled == operand)
                else {
                    return self.scalar(operand, 0);
                };
                let mut arrays = arrays.iter();
                leaves::join(builder, operand.ty(), &mut |leaf| {
                    let place = entry(*arrays.next().expect("an array for each leaf"), leaf);
                    leaves::convert(builder, builder.load(leaves::stored_type(leaf), place), leaf)
                })
            });
            if !results.is_empty() {
                for (leaf, &array) in leaves::split(builder, copy).into_iter().zip(&results) {
                    builder.store(
                        leaves::convert(builder, leaf, leaves::stored_type(leaf.ty())),
                        entry(array, leaf.ty()),
                    );
                }
            }
        });

        let reload = |(&leaf, array): (&Type, Value)| {
            let stored = self.wide_type(leaves::stored_type(leaf));
            self.step.each_part().map(move |part| {
                let vector = builder
                    .load(stored, builder.gep_in_bounds(stored, array, &[Value::i64(part as i64)]));
                leaves::convert(builder, vector, self.wide_type(leaf))
            })
        };
        let vectors = result_leaves.iter().zip(results).flat_map(reload).collect();
        if instruction.is_used() { vectors } else { self.unused(instruction) }
    }

    /// Stand-ins for a result that nothing reads.
    pub(super) fn unused(&self, instruction: Value) -> Vec<Value> {
        let leaves = leaves::types(instruction.ty()).into_iter();
        leaves.flat_map(|leaf| vec![self.wide_type(leaf).poison(); self.step.parts()]).collect()
    }

    fn lane_array(&self, leaf: Type) -> Value {
        self.builder
            .variable(self.wide_type(leaves::stored_type(leaf)).array(self.step.parts() as u64))
    }

    fn spill(&self, parts: &[Value]) -> Value {
        let leaf = parts[0].ty().scalar();
        let (array, stored) = (self.lane_array(leaf), self.wide_type(leaves::stored_type(leaf)));
        for (&part, index) in parts.iter().zip(0..) {
            let place = self.builder.gep_in_bounds(stored, array, &[Value::i64(index)]);
            self.builder.store(leaves::convert(self.builder, part, stored), place);
        }
        array
    }

    fn each_lane(&self, body: impl FnOnce(Value)) {
        let builder = self.builder;
        let Some(parts) = &self.mask.parts else {
            return builder.count(Value::i64(0), Value::i64(self.step.lanes().into()), 1, body);
        };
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
