//! Proves an upper bound on the iterations of a loop.
//!
//! ```text
//! for (int i = n & 7; i < 100; i += 4)      =>     the test runs at most 26 times
//! for (uchar i = 0; i < 255; i += 2)        =>     no bound, since i steps over the limit and wraps
//! ```
//!
//! A test that every iteration makes must compare a counter with a limit, and their ranges must rule out
//! wrapping. The proof reads no flag itself, so with [`Trust::Operations`](super::ranges::Trust) the
//! bound holds for kernels with undefined behaviour too. Those are the ones that never end.
//!
//! Needs: the control-flow graph, induction and ranges. Cost: linear in the loop's own blocks.

use super::conditions::{self, Comparison};
use super::induction::{Counter, ordering_predicate};
use super::ranges::Ranges;
use super::{Graph, Interval, NodeId};
use crate::llvm::{IntPredicate, Opcode, signed};

/// The most times that a loop's header runs, each time that the loop is entered.
pub fn max_trip_count(graph: &Graph, loop_id: NodeId, ranges: &Ranges) -> Option<u64> {
    let stays = |block| conditions::branch_towards(block, |to| graph.contains(loop_id, to));
    let branches = graph.blocks_of_each_iteration(loop_id).into_iter().filter_map(stays);
    let tests =
        branches.flat_map(|(condition, outcome)| conditions::implied_by(condition, outcome));
    let bound = |test: Comparison| {
        let is_stepped = test.left.is_binary() && test.left.operand(1).as_int().is_some();
        let phi = if is_stepped { test.left.operand(0) } else { test.left };
        let counter = Counter::in_loop(graph, loop_id, phi)?;
        let starts: Option<Vec<_>> = counter.starts().map(|start| ranges.of(start)).collect();
        let start = starts?.into_iter().reduce(Interval::hull)?;
        match counter.next.is(Opcode::LLVMLShr) {
            true => while_shifting(counter, test, ranges.of(test.right)?),
            false => while_stepping(counter, test, start, ranges.of(test.right)?),
        }
    };
    tests.flat_map(Comparison::both_ways).filter_map(bound).min()
}

/// A counter that is shifted right becomes 0, which must fail the test.
fn while_shifting(counter: Counter, test: Comparison, limit: Interval) -> Option<u64> {
    use IntPredicate::*;
    let bits = counter.phi.ty().bits();
    let ends_at_zero = match test.predicate {
        LLVMIntUGT => true,
        LLVMIntSGT => limit.is_non_negative(),
        LLVMIntNE => limit.as_constant() == Some(0),
        _ => false,
    };
    let shifts = (1..bits.into()).contains(&counter.next.operand(1).as_int()?);
    (shifts && ends_at_zero && [counter.phi, counter.next].contains(&test.left))
        .then_some(u64::from(bits) + 1)
}

/// A counter to which a constant is added must not be able to step over the limit and wrap.
fn while_stepping(
    counter: Counter,
    test: Comparison,
    start: Interval,
    limit: Interval,
) -> Option<u64> {
    use IntPredicate::*;
    let (tested, step) = (test.left, i128::from(counter.step()?));
    let rises = matches!(signed(test.predicate), LLVMIntSLT | LLVMIntSLE);
    let constant = || tested.operand(1).as_int().map(i128::from);
    let first = match tested.opcode()? {
        Opcode::LLVMPHI => start,
        Opcode::LLVMAdd => start.shifted(constant()?),
        // Setting bits only ends a rising loop sooner.
        Opcode::LLVMOr if rises && start.is_non_negative() && constant()? >= 0 => start,
        _ => return None,
    };

    let predicate = ordering_predicate(test.predicate, first, step, limit);
    // The furthest value that passes the test, and how far the first one may be from that.
    let (last, direction) = match signed(predicate) {
        LLVMIntSLT => (limit.max - 1, 1),
        LLVMIntSLE => (limit.max, 1),
        LLVMIntSGT => (limit.min + 1, -1),
        LLVMIntSGE => (limit.min, -1),
        _ => return None,
    };
    let distance = if direction > 0 { last - first.min } else { first.max - last };

    // The values that the comparison orders as an interval does.
    let mut ordered = Interval::full(tested.ty().bits());
    if predicate != signed(predicate) {
        ordered.min = 0;
    }
    // A counter that hits its limit goes no further than that.
    let end = if predicate == test.predicate { Interval::constant(last + step) } else { limit };
    let is_proved = step.signum() == direction && ordered.contains(first.hull(limit).hull(end));
    let repeats = || if distance < 0 { 0 } else { distance / step.abs() + 1 };
    is_proved.then(|| u64::try_from(repeats() + 1).ok())?
}
