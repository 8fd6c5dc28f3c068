//! The least and the greatest value that an integer can have.
//!
//! ```text
//! for (int y = 0; y < 8; y++)                  y in 0..=7
//!     if (x < 100u)                   =>       x in 0..=99
//!         a[y * 100 + x] = b[n & 15];          y * 100 + x in 0..=799, n & 15 in 0..=15
//! ```
//!
//! LLVM has one analysis for loop counters and another for branches, and such an index needs both.
//! Users differ in what they may rely on, which each states as a [`Trust`].
//!
//! Needs: [`induction`](super::induction) and [`conditions`](super::conditions). Cost: constant for
//! each question, which looks at no more than [`BUDGET`] values.

use std::cell::Cell;

use super::Interval;
use super::conditions::Comparison;
use super::induction::{Counter, ordering_predicate};
use super::interval::Operation;
use crate::llvm::{Opcode, Value, signed};

const BUDGET: u32 = 200;

/// What a range may rest on. Each kind includes those before it. None relies on `inbounds`, on
/// metadata or on the contents of memory, since a kernel that misses its buffers breaks those.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// What each operation computes, as the machine does. The range holds even in a kernel that
    /// overflows.
    Operations,
    /// Flags such as `disjoint` and `exact`. The range does not depend on the way that control took to
    /// the value, so it also suits code that runs under a mask.
    Flags,
    /// The tests and the `nsw` of loop counters, and these comparisons. The range holds for a
    /// work-item that has reached a place where the comparisons hold.
    ControlFlow(&'a [Comparison]),
}

/// Gives the ranges that the caller knows, such as those of ids.
pub type Inputs<'a> = &'a dyn Fn(Value) -> Option<Interval>;

#[derive(Clone, Copy)]
pub struct Ranges<'a> {
    trust: Trust<'a>,
    inputs: Inputs<'a>,
}

impl<'a> Ranges<'a> {
    pub fn new(trust: Trust<'a>) -> Self {
        Self { trust, inputs: &|_| None }
    }

    pub fn with_inputs(self, inputs: Inputs<'a>) -> Self {
        Self { inputs, ..self }
    }

    /// `None` unless the value is an integer of up to 64 bits.
    pub fn of(&self, value: Value) -> Option<Interval> {
        let known = if let Trust::ControlFlow(known) = self.trust { known } else { &[] };
        Query { ranges: *self, budget: Cell::new(BUDGET) }.range(value, known)
    }

    /// Whether a comparison is sure not to hold.
    pub fn rules_out(&self, comparison: Comparison) -> bool {
        let sides = self.of(comparison.left).zip(self.of(comparison.right));
        sides.is_some_and(|(left, right)| left.narrowed(comparison.predicate, right).is_empty())
    }
}

struct Query<'a> {
    ranges: Ranges<'a>,
    /// The values that may still be looked at.
    budget: Cell<u32>,
}

impl Query<'_> {
    fn trusts_flags(&self) -> bool {
        !matches!(self.ranges.trust, Trust::Operations)
    }

    fn range(&self, value: Value, known: &[Comparison]) -> Option<Interval> {
        let bits = value.ty().is_int().then(|| value.ty().bits()).filter(|&bits| bits <= 64)?;
        if let Some(number) = value.as_int() {
            return Some(Interval::constant(number));
        }
        let full = Interval::full(bits);
        let Some(left) = self.budget.get().checked_sub(1) else { return Some(full) };
        self.budget.set(left);
        let range = (self.ranges.inputs)(value).or_else(|| self.computed(value, known));
        let range = self.narrowed(value, range.map_or(full, |it| it.truncated(bits)), known);
        // Comparisons contradict each other only in dead code, where any answer will do.
        range.filter(|range| !range.is_empty()).or(Some(full))
    }

    /// The other side of each comparison is judged by the earlier ones alone, which ends the recursion.
    fn narrowed(
        &self,
        value: Value,
        mut range: Interval,
        known: &[Comparison],
    ) -> Option<Interval> {
        let full = Interval::full(value.ty().bits());
        for (index, comparison) in known.iter().enumerate() {
            let narrow = |range: Interval, by: &Comparison| {
                Some(range.narrowed(by.predicate, self.range(by.right, &known[..index])?))
            };
            if let Some(direct) = comparison.both_ways().iter().find(|it| it.left == value) {
                range = narrow(range, direct)?;
            } else if let Some(added) = constant_added(comparison.left, value) {
                // The optimiser writes a test of both ends as `value + added < length`.
                range = range.intersect(
                    narrow(full, comparison)?.shifted(-added).truncated(value.ty().bits()),
                );
            }
        }
        Some(range)
    }

    /// The range that follows from an instruction's operands, before it is cut to the type.
    fn computed(&self, value: Value, known: &[Comparison]) -> Option<Interval> {
        use Opcode::*;
        let operand = |index| self.range(value.operand(index), known);
        match value.opcode()? {
            LLVMSExt | LLVMTrunc => operand(0),
            LLVMZExt => {
                let narrow = operand(0)?;
                let wide = narrow.unsigned(value.operand(0).ty().bits());
                // The code generator may extend the sign of a value that is marked as not negative.
                let is_exact = self.trusts_flags() || !value.is_non_negative();
                Some(if is_exact { wide } else { wide.hull(narrow) })
            }
            LLVMSelect => Some(operand(1)?.hull(operand(2)?)),
            LLVMPHI if matches!(self.ranges.trust, Trust::ControlFlow(_)) => {
                self.counter(Counter::of(value)?, known)
            }
            _ => {
                let (operation, bits) = (self.operation(value)?, value.ty().bits());
                let right = operand(1)?;
                // What is masked or reduced is often a long hash, which would use up the budget.
                let is_decided = operation == Operation::URem
                    || operation == Operation::And && right.is_non_negative();
                let left = if is_decided { Interval::full(bits) } else { operand(0)? };
                Some(left.apply(operation, right, bits))
            }
        }
    }

    fn operation(&self, value: Value) -> Option<Operation> {
        use Opcode::*;
        Some(match (value.opcode()?, value.intrinsic().as_deref()) {
            (LLVMAdd, _) => Operation::Add,
            (LLVMOr, _) if self.trusts_flags() && value.is_disjoint() => Operation::Add,
            (LLVMOr, _) => Operation::Or,
            (LLVMAnd, _) => Operation::And,
            (LLVMSub, _) => Operation::Sub,
            (LLVMMul, _) => Operation::Mul,
            (LLVMShl, _) => Operation::Shl,
            (LLVMAShr, _) => Operation::AShr,
            (LLVMLShr, _) => Operation::LShr,
            // An exact division becomes a multiplication, which gives any number if there is a remainder.
            (LLVMSDiv | LLVMUDiv, _) if !self.trusts_flags() && value.is_exact() => return None,
            (LLVMSDiv, _) => Operation::SDiv,
            (LLVMUDiv, _) => Operation::UDiv,
            (LLVMSRem, _) => Operation::SRem,
            (LLVMURem, _) => Operation::URem,
            (_, Some("smin")) => Operation::SMin,
            (_, Some("smax")) => Operation::SMax,
            (_, Some("umin")) => Operation::UMin,
            (_, Some("umax")) => Operation::UMax,
            _ => return None,
        })
    }

    /// A counter moves one way from its start, for as long as its latch's test allows.
    fn counter(&self, counter: Counter, known: &[Comparison]) -> Option<Interval> {
        let Counter { phi, next } = counter;
        let start = counter.edges()?.start;
        if next.is(Opcode::LLVMLShr) || next.is(Opcode::LLVMAShr) {
            next.operand(1).as_int()?;
            let start = self.range(start, known).filter(|start| start.is_non_negative())?;
            return Some(Interval::new(0, start.max));
        }
        let step = i128::from(counter.step().filter(|&step| step != 0)?);
        let (start, full) = (self.range(start, known)?, Interval::full(phi.ty().bits()));
        // Up to the last line, this assumes that no step wraps.
        let later = match step > 0 {
            true => Interval::new(start.min + step, full.max),
            false => Interval::new(full.min, start.max + step),
        };
        let with_start = |later: Interval| if later.is_empty() { start } else { start.hull(later) };
        let mut range = with_start(later);
        if let Some(test) = counter.latch_test() {
            // What is known here is about this iteration, and the limit is that of the one before.
            let limit = self.range(test.right, &[])?;
            let lag = if test.left == phi { step } else { 0 };
            let tested = |counter: Interval| counter.shifted(step - lag);
            let given = |predicate| {
                let passed = later.shifted(-lag).intersect(full).narrowed(predicate, limit);
                with_start(later.intersect(passed.shifted(lag)))
            };
            let predicate = ordering_predicate(test.predicate, tested(start), step, limit);
            // An unsigned test acts as a signed one for as long as it sees no negative number.
            range = Some(given(signed(predicate)))
                .filter(|&range| tested(range).hull(limit).is_non_negative())
                .unwrap_or_else(|| given(predicate));
        }
        (next.has_no_signed_wrap() || full.contains(range.shifted(step))).then_some(range)
    }
}

/// The constant that `sum` adds to `term`.
fn constant_added(sum: Value, term: Value) -> Option<i128> {
    let is_sum = sum.is(Opcode::LLVMAdd) && sum.operand(0) == term;
    is_sum.then(|| sum.operand(1).as_int())?.map(Into::into)
}
