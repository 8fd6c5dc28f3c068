//! The least and the greatest value that an integer can have at some place in a function.
//!
//! One of LLVM's analyses knows the ranges of loop counters, another those that branches establish.
//! An index such as `(y + dy) * width` needs both. Each question looks at a bounded number of values.

use std::cell::Cell;

use crate::llvm::{IntPredicate, Opcode, Type, Value, mirror, negate};

/// The values that one question may look at.
const BUDGET: u32 = 200;

/// Signed numbers, with both ends.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Span(i128, i128);

impl Span {
    fn all(ty: Type) -> Self {
        let half = 1 << (ty.bits() - 1);
        Self(-half, half - 1)
    }

    fn contains(self, other: Self) -> bool {
        self.0 <= other.0 && other.1 <= self.1
    }

    fn meet(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.min(other.1))
    }

    fn hull(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// For an operation whose extremes lie at those of its operands.
    fn corners(self, other: Self, operation: impl Fn(i128, i128) -> i128) -> Self {
        let at = |a, b| Self(operation(a, b), operation(a, b));
        let side = |a| at(a, other.0).hull(at(a, other.1));
        side(self.0).hull(side(self.1))
    }

    /// What is left of `self` where `self <predicate> other` holds; perhaps more.
    fn narrowed(self, predicate: IntPredicate, other: Self) -> Self {
        use IntPredicate::*;
        let at_most = |end| Self(self.0, self.1.min(end));
        let at_least = |start| Self(self.0.max(start), self.1);
        match predicate {
            LLVMIntEQ => self.meet(other),
            LLVMIntSLT => at_most(other.1 - 1),
            LLVMIntSLE => at_most(other.1),
            LLVMIntSGT => at_least(other.0 + 1),
            LLVMIntSGE => at_least(other.0),
            LLVMIntULT if other.0 >= 0 => self.meet(Self(0, other.1 - 1)),
            LLVMIntULE if other.0 >= 0 => self.meet(Self(0, other.1)),
            LLVMIntUGT if self.0 >= 0 && other.0 >= 0 => at_least(other.0 + 1),
            LLVMIntUGE if self.0 >= 0 && other.0 >= 0 => at_least(other.0),
            LLVMIntNE if other == Self(self.0, self.0) => at_least(self.0 + 1),
            LLVMIntNE if other == Self(self.1, self.1) => at_most(self.1 - 1),
            _ => self,
        }
    }

    fn is_empty(self) -> bool {
        self.0 > self.1
    }
}

/// `left <predicate> right`.
#[derive(Clone, Copy)]
pub struct Fact(Value, IntPredicate, Value);

impl Fact {
    fn of(test: Value, outcome: bool) -> Option<Self> {
        let is_narrow = |ty: Type| ty.is_int() && ty.bits() <= 64;
        (test.is(Opcode::LLVMICmp) && is_narrow(test.operand(0).ty())).then(|| {
            let predicate = test.int_predicate();
            let predicate = if outcome { predicate } else { negate(predicate) };
            Self(test.operand(0), predicate, test.operand(1))
        })
    }

    /// What follows from the outcome of a condition.
    pub fn all_from(condition: Value, outcome: bool) -> Vec<Self> {
        let (mut facts, mut pending) = (Vec::new(), vec![condition]);
        for _ in 0..BUDGET {
            let Some(term) = pending.pop() else { break };
            let is = |index, value: bool| term.operand(index) == Value::bool(value);
            match (term.opcode(), outcome) {
                (Some(Opcode::LLVMAnd), true) | (Some(Opcode::LLVMOr), false) => {
                    pending.extend(term.operands())
                }
                (Some(Opcode::LLVMSelect), true) if is(2, false) => {
                    pending.extend([term.operand(0), term.operand(1)])
                }
                (Some(Opcode::LLVMSelect), false) if is(1, true) => {
                    pending.extend([term.operand(0), term.operand(2)])
                }
                _ => facts.extend(Self::of(term, outcome)),
            }
        }
        facts
    }
}

/// What is known at one place.
pub struct Ranges<'a> {
    /// The functions that give ids, each with a number above all its results.
    ids: &'a [(&'a str, u64)],
    facts: &'a [Fact],
    budget: Cell<u32>,
}

impl<'a> Ranges<'a> {
    pub fn new(ids: &'a [(&'a str, u64)], facts: &'a [Fact]) -> Self {
        Self { ids, facts, budget: Cell::new(BUDGET) }
    }

    pub fn rules_out(&self, test: Value, outcome: bool) -> bool {
        Fact::of(test, outcome).is_some_and(|Fact(left, predicate, right)| {
            let right = self.span(right, self.facts);
            self.span(left, self.facts).narrowed(predicate, right).is_empty()
        })
    }

    fn span(&self, value: Value, facts: &[Fact]) -> Span {
        if let Some(number) = value.as_int() {
            return Span(number.into(), number.into());
        }
        let all = Span::all(value.ty());
        let Some(left) = self.budget.get().checked_sub(1) else { return all };
        self.budget.set(left);
        // A result that may wrap around may be anything.
        let span = self.computed(value, facts).filter(|&span| all.contains(span)).unwrap_or(all);
        let span = self.narrow(value, span, facts);
        // Contradictory facts hold in dead code, where any answer will do.
        if span.is_empty() { all } else { span }
    }

    fn narrow(&self, value: Value, mut span: Span, facts: &[Fact]) -> Span {
        let all = Span::all(value.ty());
        for (index, &Fact(left, predicate, right)) in facts.iter().enumerate() {
            let other = |other| self.span(other, &facts[..index]);
            if left == value {
                span = span.narrowed(predicate, other(right));
            } else if right == value {
                span = span.narrowed(mirror(predicate), other(left));
            } else if let Some(added) = constant_added(left, value) {
                // The optimiser writes a test of both ends as `value + added < length`.
                let Span(start, end) = all.narrowed(predicate, other(right));
                let before = Span(start - added, end - added);
                span = if all.contains(before) { span.meet(before) } else { span };
            }
        }
        span
    }

    fn computed(&self, value: Value, facts: &[Fact]) -> Option<Span> {
        use Opcode::*;
        let operand = |index| {
            let operand = value.operand(index);
            let is_narrow = operand.ty().is_int() && operand.ty().bits() <= 64;
            is_narrow.then(|| self.span(operand, facts))
        };
        let natural = |index| operand(index).filter(|span| span.0 >= 0);
        let positive = |index| operand(index).filter(|span| span.0 > 0);
        let shift = || natural(1).filter(|span| span.1 < value.ty().bits().min(63).into());
        let both =
            |operation: fn(i128, i128) -> i128| Some(operand(0)?.corners(operand(1)?, operation));
        match (value.opcode()?, value.intrinsic().as_deref()) {
            (LLVMAdd, _) => both(|a, b| a + b),
            (LLVMOr, _) if value.is_disjoint() => both(|a, b| a + b),
            (LLVMSub, _) => both(|a, b| a - b),
            (LLVMMul, _) => both(|a, b| a * b),
            (LLVMShl, _) => Some(operand(0)?.corners(shift()?, |a, b| a << b)),
            (LLVMAShr, _) => Some(operand(0)?.corners(shift()?, |a, b| a >> b)),
            (LLVMLShr, _) => Some(natural(0)?.corners(shift()?, |a, b| a >> b)),
            (LLVMSDiv | LLVMUDiv, _) => Some(natural(0)?.corners(positive(1)?, |a, b| a / b)),
            (LLVMURem, _) => Some(Span(0, positive(1)?.1 - 1)),
            (LLVMSRem, _) => natural(0).and(Some(Span(0, positive(1)?.1 - 1))),
            (LLVMAnd, _) => Some(Span(0, natural(1).or_else(|| natural(0))?.1)),
            (LLVMSExt | LLVMTrunc, _) => operand(0),
            (LLVMZExt, _) => natural(0)
                .or_else(|| Some(Span(0, (1 << value.operand(0).ty().bits().min(64)) - 1))),
            (LLVMSelect, _) => Some(operand(1)?.hull(operand(2)?)),
            (LLVMPHI, _) => self.counter(value, facts),
            (_, Some("smin")) => both(i128::min),
            (_, Some("smax")) => both(i128::max),
            (_, Some("umin")) => match natural(0) {
                Some(first) => Some(first.corners(natural(1)?, i128::min)),
                None => Some(Span(0, natural(1)?.1)),
            },
            (_, Some("umax")) => Some(natural(0)?.corners(natural(1)?, i128::max)),
            (LLVMCall, None) => {
                let name = value.callee()?.name();
                self.ids.iter().find(|id| id.0 == name).map(|id| Span(0, i128::from(id.1) - 1))
            }
            _ => None,
        }
    }

    /// A phi that moves one way from its start, for as long as its loop's test allows.
    fn counter(&self, phi: Value, facts: &[Fact]) -> Option<Span> {
        use Opcode::*;
        let advances = |next: Value| next.is_binary() && next.operand(0) == phi;
        let mut edges: Vec<_> = phi.incoming().collect();
        edges.sort_by_key(|&(value, _)| advances(value));
        let [(start, _), (next, latch)] = edges[..] else { return None };
        let step = i128::from(advances(next).then(|| next.operand(1).as_int())??);
        let (start, all) = (self.span(start, facts), Span::all(phi.ty()));
        let mut later = match next.opcode()? {
            LLVMLShr | LLVMAShr if start.0 >= 0 => return Some(Span(0, start.1)),
            LLVMAdd if next.has_no_signed_wrap() && step > 0 => Span(start.0 + step, all.1),
            LLVMAdd if next.has_no_signed_wrap() && step < 0 => Span(all.0, start.1 + step),
            _ => return None,
        };

        let branch = latch.terminator();
        let test = branch.condition().filter(|_| branch.is(LLVMBr));
        let repeats: Vec<_> = latch.successors().map(|to| to == phi.block()).collect();
        let test =
            test.filter(|_| repeats[0] != repeats[1]).and_then(|it| Fact::of(it, repeats[0]));
        if let Some(Fact(tested, predicate, limit)) = test.filter(|it| [next, phi].contains(&it.0))
        {
            // The facts at hand are about this pass, and the limit is that of the pass before.
            let (limit, ahead) = (self.span(limit, &[]), if tested == next { 0 } else { step });
            // Steps of one do not pass over a fixed end.
            let predicate = match predicate {
                IntPredicate::LLVMIntNE if limit.0 != limit.1 || tested != next => return None,
                IntPredicate::LLVMIntNE if step == 1 && start.1 < limit.0 => {
                    IntPredicate::LLVMIntSLT
                }
                IntPredicate::LLVMIntNE if step == -1 && start.0 > limit.0 => {
                    IntPredicate::LLVMIntSGT
                }
                other => other,
            };
            let passed =
                Span(later.0 - ahead, later.1 - ahead).meet(all).narrowed(predicate, limit);
            later = later.meet(Span(passed.0 + ahead, passed.1 + ahead));
        }
        Some(if later.is_empty() { start } else { start.hull(later) })
    }
}

fn constant_added(sum: Value, term: Value) -> Option<i128> {
    (sum.is(Opcode::LLVMAdd) && sum.operand(0) == term)
        .then(|| sum.operand(1).as_int())?
        .map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_keeps_every_value_that_passes_a_test() {
        use IntPredicate::*;
        type Passes = fn(i8, i8) -> bool;
        let tests: [(IntPredicate, Passes); 5] = [
            (LLVMIntEQ, |a, b| a == b),
            (LLVMIntSLT, |a, b| a < b),
            (LLVMIntSGT, |a, b| a > b),
            (LLVMIntULT, |a, b| (a as u8) < b as u8),
            (LLVMIntUGT, |a, b| a as u8 > b as u8),
        ];
        let spans = || (-3..=3_i8).flat_map(|start| (start..=3).map(move |end| start..=end));
        let span =
            |of: &std::ops::RangeInclusive<i8>| Span((*of.start()).into(), (*of.end()).into());
        for ((predicate, passes), outcome) in
            tests.into_iter().flat_map(|it| [(it, true), (it, false)])
        {
            let predicate = if outcome { predicate } else { negate(predicate) };
            for (left, right) in
                spans().flat_map(|left| spans().map(move |right| (left.clone(), right)))
            {
                let kept = span(&left).narrowed(predicate, span(&right));
                for value in left.filter(|&a| right.clone().any(|b| passes(a, b) == outcome)) {
                    assert!(
                        kept.contains(span(&(value..=value))),
                        "{value} {predicate:?} {right:?}"
                    );
                }
            }
        }
    }
}
