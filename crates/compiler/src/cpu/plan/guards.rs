//! Turns a region's opening test into a bound on its loop over columns.
//!
//! ```text
//! for (l = 0; l < size; l++)          for (l = 0; l < size; l++)
//!     if (l < reach) work(l);    =>       if (l >= reach && size - 1 >= reach) break; else ...
//! ```
//!
//! If the tested value is linear in the column and never wraps, then once the test fails at both this
//! column and the last it fails for all between.
//!
//! Needs: branch conditions, ranges. Linear in the region.

use rustc_hash::FxHashMap;

use crate::analysis::conditions::{self, Comparison};
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::{Interval, effects, reverse_postorder};
use crate::cpu::parameters::Parameter;
use crate::cpu::regions::Region;
use crate::cpu::tuning::build_time::MAX_GUARD_DEPTH;
use crate::llvm::{Block, Builder, IntPredicate, Opcode, Value, negate};

/// Work-items do something only if all of its comparisons hold.
pub struct Guard {
    region: Value,
    /// Those whose left side is linear in the column, and whose right side is the same for a row.
    linear: Vec<Comparison>,
    /// Those that are the same for a row.
    fixed: Vec<Comparison>,
}

impl Guard {
    /// With `has_rows`, a step covers several rows, so the test must not depend on the row.
    pub fn find(region: &Region, has_rows: bool) -> Option<Self> {
        let is_idle_block = |block: &Block| block.instructions().all(|it| is_idle(region, it));
        let slice = Slice { region: region.function, has_rows };
        blocks_that_all_reach(region.function, is_idle_block).into_iter().find_map(|block| {
            let branch = Some(block.terminator()).filter(|it| it.is(Opcode::LLVMBr))?;
            let leads_to_no_work = |arm| reverse_postorder(arm, |_| true).iter().all(is_idle_block);
            let (condition, idle_arm) =
                (branch.condition()?, block.successors().position(leads_to_no_work)?);
            Self::from_condition(&slice, condition, idle_arm == 1)
        })
    }

    /// Work-items do something only if `condition` is `wanted`.
    fn from_condition(slice: &Slice, condition: Value, wanted: bool) -> Option<Self> {
        let terms = conditions::implied_by(condition, wanted);
        // A term after `&&` may be poison in columns where an earlier one fails. A value that is the
        // same for the row is then poison in all, and they are all idle whatever it is frozen to.
        let is_linear = |it: &Comparison| {
            it.predicate != IntPredicate::LLVMIntNE
                && slice.is_linear(it.left, 0)
                && slice.is_fixed(it.right, 0)
                && (!it.is_short_circuited || slice.is_column(it.left))
        };
        let linear: Vec<_> = terms.iter().flat_map(|it| it.both_ways()).filter(is_linear).collect();
        let fixed: Vec<_> = terms.into_iter().filter(|it| slice.is_fixed(it.test, 0)).collect();
        (linear.len() + fixed.len() > 0).then_some(Self { region: slice.region, linear, fixed })
    }

    /// Whether each comparison is with a constant.
    pub fn has_constant_limits(&self) -> bool {
        self.linear.iter().chain(&self.fixed).all(|it| it.right.is_constant())
    }

    /// Whether some columns of a row may pass while others fail.
    pub fn splits_rows(&self) -> bool {
        !self.linear.is_empty()
    }

    /// If constants decide which columns pass a comparison, and those are the first few, removes it and
    /// returns their number. Loops with barriers are often unrolled, which makes their tests constant.
    pub fn resolve(&self, columns: u32) -> Option<u32> {
        use IntPredicate::*;
        let parameter = Parameter::Column.param(self.region);
        let passes = |term: &Comparison, column: u32| {
            let limit = i128::from(term.right.as_int().filter(|&limit| limit >= 0)?);
            let inputs = |value| (value == parameter).then(|| Interval::constant(column));
            let range = Ranges::new(Trust::Flags).with_inputs(&inputs).of(term.left)?;
            let value = range.as_constant().filter(|&value| value >= 0)?;
            match term.predicate {
                LLVMIntEQ => Some(value == limit),
                LLVMIntULT | LLVMIntSLT => Some(value < limit),
                LLVMIntULE | LLVMIntSLE => Some(value <= limit),
                _ => None,
            }
        };
        self.linear.iter().find_map(|term| {
            let work =
                (0..columns).map(|column| passes(term, column)).collect::<Option<Vec<_>>>()?;
            let count = work.iter().take_while(|&&has_work| has_work).count();
            (count > 0 && !work[count..].contains(&true)).then(|| {
                term.test.replace_uses(Value::bool(term.outcome));
                count as u32
            })
        })
    }

    /// Whether a column passes. `args` are the region's. Past the row's end the answer means nothing.
    pub fn passes(&self, builder: &Builder, args: &[Value], column: Value) -> Value {
        let holds = |term: &Comparison| self.holds(builder, args, term, column);
        self.linear
            .iter()
            .chain(&self.fixed)
            .map(holds)
            .fold(Value::bool(true), |a, b| builder.and(a, b))
    }

    /// Whether the columns `first..=last` have nothing to do.
    pub fn is_done(&self, builder: &Builder, args: &[Value], first: Value, last: Value) -> Value {
        use IntPredicate::*;
        let fails_throughout = |term: &Comparison| {
            let ends = [first, last].map(|column| self.evaluate(builder, args, term.left, column));
            let limit = builder.freeze(self.evaluate(builder, args, term.right, first));
            let both = |predicate, other| {
                let [at_first, at_last] = ends.map(|end| builder.icmp(predicate, end, other));
                builder.and(at_first, at_last)
            };
            match term.predicate {
                LLVMIntEQ => builder.or(both(LLVMIntSGT, limit), both(LLVMIntSLT, limit)),
                // The value is linear as a signed number, which orders as an unsigned one from zero up.
                LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE => builder
                    .and(both(negate(term.predicate), limit), both(LLVMIntSGE, limit.ty().zero())),
                _ => both(negate(term.predicate), limit),
            }
        };
        let fixed =
            self.fixed.iter().map(|term| builder.not(self.holds(builder, args, term, first)));
        self.linear
            .iter()
            .map(fails_throughout)
            .chain(fixed)
            .fold(Value::bool(false), |a, b| builder.or(a, b))
    }

    fn holds(&self, builder: &Builder, args: &[Value], term: &Comparison, column: Value) -> Value {
        let result = builder.freeze(self.evaluate(builder, args, term.test, column));
        if term.outcome { result } else { builder.not(result) }
    }

    fn evaluate(&self, builder: &Builder, args: &[Value], value: Value, column: Value) -> Value {
        let mut known: FxHashMap<_, _> = self.region.params().zip(args.iter().copied()).collect();
        known.insert(Parameter::Column.param(self.region), column);
        copy_slice(builder, value, &mut known)
    }
}

/// The first few blocks that every work-item runs once, before it has done anything that is not idle.
fn blocks_that_all_reach(function: Value, is_idle: impl Fn(&Block) -> bool) -> Vec<Block> {
    let order = reverse_postorder(function.entry(), |_| true);
    let positions: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
    let (mut found, mut furthest) = (Vec::new(), 0);
    for (&block, position) in order.iter().zip(0..MAX_GUARD_DEPTH).take_while(|it| is_idle(it.0)) {
        let repeats = block.predecessors().iter().any(|it| positions.get(it) >= Some(&position));
        let Some(last) = block.successors().map(|it| positions[&it]).max().filter(|_| !repeats)
        else {
            break;
        };
        found.extend((furthest == position).then_some(block));
        furthest = furthest.max(last);
    }
    found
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
            // Every work-item makes a load that the test needs, so a store to its place would race.
            let is_plain_load = value.is(Opcode::LLVMLoad) && !effects::is_per_item(value);
            return depth < MAX_GUARD_DEPTH
                && (effects::is_computation(value) || is_plain_load)
                && value.operands().all(|operand| self.is_fixed(operand, depth + 1));
        }
        let moving = [Parameter::Column, Parameter::Slot, Parameter::Lane]
            .into_iter()
            .chain(self.has_rows.then_some(Parameter::Row));
        moving.map(|it| it.param(self.region)).all(|param| param != value)
    }

    /// Whether a value is the column itself, which is never poison.
    fn is_column(&self, value: Value) -> bool {
        let is_extended = value.is(Opcode::LLVMSExt) || value.is(Opcode::LLVMZExt);
        (if is_extended { value.operand(0) } else { value }) == Parameter::Column.param(self.region)
    }

    fn is_linear(&self, value: Value, depth: u32) -> bool {
        use Opcode::*;
        let linear =
            |index| depth < MAX_GUARD_DEPTH && self.is_linear(value.operand(index), depth + 1);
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
