//! Turns a region's opening test, such as `if (lid < reach)`, into a bound on its loop.
//!
//! If the tested value is linear in the column and never wraps, then once the test fails at both the
//! next and the last column it fails for all between.

use rustc_hash::FxHashMap;

use crate::analysis::conditions::{self, Comparison};
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::{Interval, effects, reverse_postorder};
use crate::cpu::parameters::Parameter;
use crate::cpu::regions::Region;
use crate::llvm::{Builder, IntPredicate, Opcode, Value, negate};

/// The most instructions between the column and the test.
const MAX_DEPTH: u32 = 8;

pub struct Guard {
    region: Value,
    /// The comparison, and the result with which work-items have work.
    test: Value,
    wanted: bool,
    /// Work-items do something only if `linear <predicate> limit`.
    predicate: IntPredicate,
    linear: Value,
    limit: Value,
}

impl Guard {
    /// With `has_rows`, a step covers several rows, so the test must not depend on the row.
    pub fn find(region: &Region, has_rows: bool) -> Option<Self> {
        let entry = region.function.entry();
        let condition =
            entry.terminator().condition().filter(|_| entry.terminator().is(Opcode::LLVMBr))?;
        if !entry.instructions().all(|instruction| is_idle(region, instruction)) {
            return None;
        }
        let idle_arm = entry.successors().position(|arm| {
            let blocks = reverse_postorder(arm, |_| true);
            blocks
                .iter()
                .flat_map(|block| block.instructions())
                .all(|instruction| is_idle(region, instruction))
        })?;
        Self::from_condition(&Slice { region: region.function, has_rows }, condition, idle_arm == 1)
    }

    /// Work-items do something only if `condition` is `wanted`.
    fn from_condition(slice: &Slice, condition: Value, wanted: bool) -> Option<Self> {
        // The test will run for all columns, so it must not be poison for any.
        let terms = conditions::implied_by(condition, wanted).into_iter();
        let mut sides = terms.filter(|it| !it.is_short_circuited).flat_map(Comparison::both_ways);
        let Comparison { left, predicate, right, test, .. } = sides.find(|it| {
            it.predicate != IntPredicate::LLVMIntNE
                && slice.is_linear(it.left, 0)
                && slice.is_fixed(it.right, 0)
        })?;
        Some(Self { region: slice.region, test, wanted, predicate, linear: left, limit: right })
    }

    /// If constants decide which columns have work, and those are the first few, removes the test and
    /// returns their number. Loops with barriers are often unrolled, which makes their tests constant.
    pub fn resolve(&self, columns: u32) -> Option<u32> {
        use IntPredicate::*;
        let limit = i128::from(self.limit.as_int().filter(|&limit| limit >= 0)?);
        let parameter = Parameter::Column.param(self.region);
        let has_work = |column: u32| {
            let inputs = |value| (value == parameter).then(|| Interval::constant(column));
            let range = Ranges::new(Trust::Flags).with_inputs(&inputs).of(self.linear)?;
            let value = range.as_constant().filter(|&value| value >= 0)?;
            match self.predicate {
                LLVMIntEQ => Some(value == limit),
                LLVMIntULT | LLVMIntSLT => Some(value < limit),
                LLVMIntULE | LLVMIntSLE => Some(value <= limit),
                _ => None,
            }
        };
        let work = (0..columns).map(has_work).collect::<Option<Vec<_>>>()?;
        let count = work.iter().take_while(|&&has_work| has_work).count();
        (count > 0 && !work[count..].contains(&true)).then(|| {
            self.test.replace_uses(Value::bool(self.wanted));
            count as u32
        })
    }

    /// Whether the columns `next..=last` have nothing to do. `args` are the region's.
    pub fn is_done(&self, builder: &Builder, args: &[Value], next: Value, last: Value) -> Value {
        use IntPredicate::*;
        let evaluate = |value, column| {
            let mut known: FxHashMap<_, _> =
                self.region.params().zip(args.iter().copied()).collect();
            known.insert(Parameter::Column.param(self.region), column);
            copy_slice(builder, value, &mut known)
        };
        let (ends, limit) =
            ([next, last].map(|column| evaluate(self.linear, column)), evaluate(self.limit, next));
        let both = |predicate, other| {
            builder.and(
                builder.icmp(predicate, ends[0], other),
                builder.icmp(predicate, ends[1], other),
            )
        };
        match self.predicate {
            LLVMIntEQ => builder.or(both(LLVMIntSGT, limit), both(LLVMIntSLT, limit)),
            // The value is linear as a signed number, which orders as an unsigned one from zero up.
            LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE => builder
                .and(both(negate(self.predicate), limit), both(LLVMIntSGE, limit.ty().zero())),
            _ => both(negate(self.predicate), limit),
        }
    }
}

/// Whether skipping the instruction in later steps changes nothing. All work-items store the same
/// shared values, so the first step's stores are enough.
fn is_idle(region: &Region, instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMStore) => region.is_result(instruction.operand(1)),
        Some(Opcode::LLVMLoad) => !effects::is_per_item(instruction),
        _ => {
            instruction.is_terminator()
                || instruction.is(Opcode::LLVMPHI)
                || effects::is_computation(instruction)
        }
    }
}

struct Slice {
    region: Value,
    has_rows: bool,
}

impl Slice {
    fn is_fixed(&self, value: Value, depth: u32) -> bool {
        if value.is_instruction() {
            return depth < MAX_DEPTH
                && effects::is_computation(value)
                && value.operands().all(|operand| self.is_fixed(operand, depth + 1));
        }
        let moving = [Parameter::Column, Parameter::Slot, Parameter::Lane]
            .into_iter()
            .chain(self.has_rows.then_some(Parameter::Row));
        moving.map(|it| it.param(self.region)).all(|param| param != value)
    }

    fn is_linear(&self, value: Value, depth: u32) -> bool {
        use Opcode::*;
        let linear = |index| depth < MAX_DEPTH && self.is_linear(value.operand(index), depth + 1);
        let fixed = |index| self.is_fixed(value.operand(index), depth + 1);
        let either = || linear(0) && fixed(1) || fixed(0) && linear(1);
        match value.opcode() {
            None => value == Parameter::Column.param(self.region),
            Some(LLVMAdd | LLVMSub | LLVMMul) => value.has_no_signed_wrap() && either(),
            Some(LLVMShl) => value.has_no_signed_wrap() && linear(0) && fixed(1),
            Some(LLVMOr) => value.is_disjoint() && either(),
            Some(LLVMSExt) => linear(0),
            Some(LLVMZExt) => value.is_non_negative() && linear(0),
            Some(_) => false,
        }
    }
}

fn copy_slice(builder: &Builder, value: Value, known: &mut FxHashMap<Value, Value>) -> Value {
    if let Some(&copy) = known.get(&value).or((!value.is_instruction()).then_some(&value)) {
        return copy;
    }
    let copy = builder.copy(value, |operand| copy_slice(builder, operand, known));
    known.insert(value, copy);
    copy
}
