//! Upper bounds on the passes of a loop.
//!
//! A bound must hold for programs with undefined behaviour too, since those are the ones that never
//! end. So unlike the optimiser's ranges, these believe no flag that rules out overflow.

use crate::llvm::{Block, IntPredicate, Opcode, Value, mirror, negate};

/// How far operands and conditions are followed.
const MOST_DEPTH: u32 = 8;

/// For a call that gives an id, a number above all its results.
pub type IdEnds<'a> = &'a dyn Fn(Value) -> Option<u64>;

/// The least and the greatest value, as signed numbers.
type Span = (i128, i128);

pub struct Prover<'a> {
    pub header: Block,
    pub contains: &'a dyn Fn(Block) -> bool,
    pub id_ends: IdEnds<'a>,
}

impl Prover<'_> {
    /// The bound that follows from the branch of `block`, through which every pass goes.
    pub fn passes(&self, block: Block) -> Option<u64> {
        let branch = Some(block.terminator()).filter(|branch| branch.is(Opcode::LLVMBr))?;
        let stays: Vec<bool> = block.successors().map(self.contains).collect();
        let condition = branch.condition().filter(|_| stays[0] != stays[1])?;
        self.passes_while(condition, stays[0], 0)
    }

    fn passes_while(&self, condition: Value, holds: bool, depth: u32) -> Option<u64> {
        use Opcode::*;
        let either = |terms: [u32; 2]| {
            let terms = terms.into_iter().filter(|_| depth < MOST_DEPTH);
            terms
                .filter_map(|term| self.passes_while(condition.operand(term), holds, depth + 1))
                .min()
        };
        match (condition.opcode()?, holds) {
            (LLVMAnd, true) | (LLVMOr, false) => either([0, 1]),
            (LLVMSelect, true) if condition.operand(2) == Value::bool(false) => either([0, 1]),
            (LLVMSelect, false) if condition.operand(1) == Value::bool(true) => either([0, 2]),
            (LLVMICmp, _) => {
                let predicate = condition.int_predicate();
                let predicate = if holds { predicate } else { negate(predicate) };
                let (left, right) = (condition.operand(0), condition.operand(1));
                self.passes_of_counter(left, predicate, right)
                    .or_else(|| self.passes_of_counter(right, mirror(predicate), left))
            }
            _ => None,
        }
    }

    /// For a loop that goes on while `tested <predicate> limit`.
    fn passes_of_counter(
        &self,
        tested: Value,
        predicate: IntPredicate,
        limit: Value,
    ) -> Option<u64> {
        use IntPredicate::*;
        let all = whole_span(tested)?;
        let is_stepped = tested.is_binary() && tested.operand(1).as_int().is_some();
        let phi = if is_stepped { tested.operand(0) } else { tested };
        let phi = Some(phi).filter(|phi| phi.is(Opcode::LLVMPHI) && phi.block() == self.header)?;
        let (back, entering): (Vec<_>, Vec<_>) =
            phi.incoming().partition(|&(_, from)| (self.contains)(from));
        let next = back.first()?.0;
        let is_regular = back.iter().all(|edge| edge.0 == next);
        if !is_regular || !next.is_binary() || next.operand(0) != phi {
            return None;
        }
        let step = i128::from(next.operand(1).as_int()?);
        let starts = entering.iter().map(|edge| self.span(edge.0, 0));
        let start = starts.collect::<Option<Vec<_>>>()?.into_iter().reduce(hull)?;
        let limit = self.span(limit, 0)?;

        if next.is(Opcode::LLVMLShr) {
            let ends_at_zero = match predicate {
                _ if tested != phi && tested != next => false,
                LLVMIntUGT => true,
                LLVMIntSGT => limit.0 >= 0,
                _ => predicate == LLVMIntNE && limit == (0, 0),
            };
            let bits = tested.ty().bits();
            return (ends_at_zero && (1..bits.into()).contains(&step))
                .then_some(u64::from(bits) + 1);
        }
        let rises = matches!(predicate, LLVMIntSLT | LLVMIntULT | LLVMIntSLE | LLVMIntULE);
        let constant = || tested.operand(1).as_int().map(i128::from);
        let ahead = match tested.opcode()? {
            Opcode::LLVMPHI => 0,
            Opcode::LLVMAdd => constant()?,
            // Setting bits only ends a rising loop sooner.
            Opcode::LLVMOr if rises && start.0 >= 0 && constant()? >= 0 => 0,
            _ => return None,
        };
        let first = (start.0 + ahead, start.1 + ahead);
        let is_unsigned = matches!(predicate, LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE);
        let room = if is_unsigned { (0, all.1) } else { all };
        let distance = match predicate {
            LLVMIntSLT | LLVMIntULT if step > 0 && limit.1 - 1 + step <= room.1 => {
                limit.1 - first.0
            }
            LLVMIntSLE | LLVMIntULE if step > 0 && limit.1 + step <= room.1 => {
                limit.1 + 1 - first.0
            }
            LLVMIntSGT | LLVMIntUGT if step < 0 && limit.0 + 1 + step >= room.0 => {
                first.1 - limit.0
            }
            LLVMIntSGE | LLVMIntUGE if step < 0 && limit.0 + step >= room.0 => {
                first.1 + 1 - limit.0
            }
            // The counter must hit a fixed limit exactly.
            LLVMIntNE if step != 0 && limit.0 == limit.1 => {
                let [a, b] = [first.0, first.1].map(|first| (limit.0 - first) * step.signum());
                let hits = step.abs() == 1 || (a == b && a % step == 0);
                (hits && a.min(b) >= 0).then_some(a.max(b))?
            }
            _ => return None,
        };
        let is_exact = next.is(Opcode::LLVMAdd) && within(first, room) && within(limit, room);
        is_exact.then(|| u64::try_from((distance.max(0) + step.abs() - 1) / step.abs() + 1).ok())?
    }

    fn span(&self, value: Value, depth: u32) -> Option<Span> {
        let all = whole_span(value)?;
        let exact = value.as_int().map(|number| (number.into(), number.into()));
        let computed = || self.computed(value, depth + 1);
        let span = if depth < MOST_DEPTH { exact.or_else(computed) } else { exact };
        Some(span.filter(|&span| within(span, all)).unwrap_or(all))
    }

    fn computed(&self, value: Value, depth: u32) -> Option<Span> {
        use Opcode::*;
        let operand = |index| self.span(value.operand(index), depth);
        let natural = |index| operand(index).filter(|span| span.0 >= 0);
        let shift = || natural(1).filter(|span| span.1 < value.ty().bits().into());
        let corners = |(a, b): Span, (c, d): Span, operation: fn(i128, i128) -> i128| {
            let ends = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| operation(x, y));
            ends.into_iter().map(|end| (end, end)).reduce(hull)
        };
        match (value.opcode()?, value.intrinsic().as_deref()) {
            (LLVMAdd, _) => corners(operand(0)?, operand(1)?, |a, b| a + b),
            (LLVMSub, _) => corners(operand(0)?, operand(1)?, |a, b| a - b),
            (LLVMMul, _) => corners(operand(0)?, operand(1)?, |a, b| a * b),
            (LLVMShl, _) => corners(operand(0)?, shift()?, |a, b| a << b),
            (LLVMLShr, _) => corners(natural(0)?, shift()?, |a, b| a >> b),
            (LLVMOr, _) => natural(0).zip(natural(1)).map(|(a, b)| (a.0.max(b.0), a.1 + b.1)),
            (LLVMAnd, _) => Some((0, natural(1).or_else(|| natural(0))?.1)),
            (LLVMSExt | LLVMTrunc, _) => operand(0),
            (LLVMZExt, _) => natural(0).or(Some((0, 2 * whole_span(value.operand(0))?.1 + 1))),
            (LLVMSelect, _) => Some(hull(operand(1)?, operand(2)?)),
            (_, Some("smin")) => corners(operand(0)?, operand(1)?, i128::min),
            (_, Some("smax")) => corners(operand(0)?, operand(1)?, i128::max),
            (_, Some("umin")) => Some((0, natural(1)?.1)),
            (LLVMCall, _) => (self.id_ends)(value).map(|end| (0, i128::from(end) - 1)),
            _ => None,
        }
    }
}

fn whole_span(value: Value) -> Option<Span> {
    let ty = Some(value.ty()).filter(|ty| ty.is_int() && (2..=64).contains(&ty.bits()))?;
    let half = 1 << (ty.bits() - 1);
    Some((-half, half - 1))
}

fn hull(a: Span, b: Span) -> Span {
    (a.0.min(b.0), a.1.max(b.1))
}

fn within(inner: Span, outer: Span) -> bool {
    outer.0 <= inner.0 && inner.1 <= outer.1
}
