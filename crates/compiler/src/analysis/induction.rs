//! Recognises loop counters: phis from which their own next value is computed in one step.
//!
//! ```text
//! head: %i = phi [0, %entry], [%next, %head]            start 0
//!       %next = add %i, 4                       =>      step 4
//!       br (%next < %n), head, done                     repeats while %next < %n
//! ```
//!
//! This gives only a loop's form. [`ranges`](super::ranges) finds a counter's values from it, and
//! [`trip_count`](super::trip_count) the loop's iterations.
//!
//! Needs: the control-flow graph, to tie a counter to a loop. Cost: linear in a phi's edges.

use super::conditions::{self, Comparison};
use super::{Graph, Interval, NodeId};
use crate::llvm::{Block, IntPredicate, Layout, Opcode, Value};

/// How far [`likely_stride`] follows a value back.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy)]
pub struct Counter {
    pub phi: Value,
    /// A binary operation or a `getelementptr` whose first operand is the phi, and which a back edge
    /// brings to the phi.
    pub next: Value,
}

/// The two edges of a counter that has no others.
pub struct Edges {
    pub start: Value,
    /// The block from which the loop is entered.
    pub entering: Block,
    pub latch: Block,
}

impl Counter {
    pub fn of(phi: Value) -> Option<Self> {
        let advances = |next: &Value| {
            (next.is_binary() || next.is(Opcode::LLVMGetElementPtr)) && next.operand(0) == phi
        };
        let next = phi.is(Opcode::LLVMPHI).then(|| phi.operands().find(advances))??;
        Some(Self { phi, next })
    }

    /// A counter in this loop's header, which each of its back edges advances in the same way.
    pub fn in_loop(graph: &Graph, loop_id: NodeId, phi: Value) -> Option<Self> {
        Self::of(phi).filter(|counter| {
            phi.block() == graph.header(loop_id)
                && phi
                    .incoming()
                    .all(|(it, from)| it == counter.next || !graph.contains(loop_id, from))
        })
    }

    /// The values that the phi takes other than [`Self::next`].
    pub fn starts(self) -> impl Iterator<Item = Value> {
        self.phi.operands().filter(move |&value| value != self.next)
    }

    pub fn edges(self) -> Option<Edges> {
        let mut edges: Vec<_> = self.phi.incoming().collect();
        edges.sort_by_key(|&(value, _)| value == self.next);
        let [(start, entering), (_, latch)] = edges[..] else { return None };
        Some(Edges { start, entering, latch })
    }

    /// The constant that each iteration adds to an integer. The sum may wrap.
    pub fn step(self) -> Option<i64> {
        self.next.is(Opcode::LLVMAdd).then(|| self.next.operand(1).as_int())?
    }

    /// Like [`Self::step`], but also for an address.
    pub fn stride(self, layout: Layout) -> Option<i64> {
        match self.next.is(Opcode::LLVMGetElementPtr) {
            true => self.next.constant_offset(layout),
            false => self.step(),
        }
    }

    /// The comparison on which the only latch repeats the loop, if its left side is the counter before
    /// or after its step.
    pub fn latch_test(self) -> Option<Comparison> {
        let is_header = |block| block == self.phi.block();
        let (test, outcome) = conditions::branch_towards(self.edges()?.latch, is_header)?;
        Comparison::of(test, outcome).filter(|it| it.left == self.phi || it.left == self.next)
    }
}

/// A loop repeats while `tested <predicate> limit`, where `tested` starts within `first` and moves by
/// `step`. Turns a `!=` into a `<` or a `>` if `tested` is sure to hit the limit before it wraps.
pub fn ordering_predicate(
    predicate: IntPredicate,
    first: Interval,
    step: i128,
    limit: Interval,
) -> IntPredicate {
    let hits = |limit: i128| {
        let [a, b] = [first.min, first.max].map(|first| (limit - first) * step.signum());
        step != 0 && a.min(b) >= 0 && (step.abs() == 1 || a == b && a % step == 0)
    };
    match predicate == IntPredicate::LLVMIntNE && limit.as_constant().is_some_and(hits) {
        true if step > 0 => IntPredicate::LLVMIntSLT,
        true => IntPredicate::LLVMIntSGT,
        false => predicate,
    }
}

/// What one iteration of a loop probably adds to an integer or an address. This ignores wrapping and
/// takes `or` for `add`, so it may guide a choice but proves nothing.
pub fn likely_stride(graph: &Graph, loop_id: NodeId, layout: Layout, value: Value) -> Option<i64> {
    StrideWalk { graph, loop_id, layout }.stride(value, 0)
}

struct StrideWalk<'a> {
    graph: &'a Graph,
    loop_id: NodeId,
    layout: Layout,
}

impl StrideWalk<'_> {
    fn stride(&self, value: Value, depth: u32) -> Option<i64> {
        use Opcode::*;
        if self.graph.is_from_outside(self.loop_id, value) {
            return Some(0);
        }
        let of = |value| (depth < MAX_DEPTH).then(|| self.stride(value, depth + 1))?;
        match value.opcode()? {
            LLVMPHI => Counter::in_loop(self.graph, self.loop_id, value)?.stride(self.layout),
            LLVMAdd | LLVMOr => of(value.operand(0))?.checked_add(of(value.operand(1))?),
            LLVMSExt | LLVMZExt | LLVMAddrSpaceCast => of(value.operand(0)),
            LLVMGetElementPtr => {
                let mut terms = value.gep_terms(self.layout).1.into_iter();
                terms.try_fold(of(value.operand(0))?, |sum, (index, scale)| {
                    sum.checked_add(of(index)?.checked_mul(scale)?)
                })
            }
            _ => None,
        }
    }
}
