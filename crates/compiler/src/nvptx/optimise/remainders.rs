//! `bound-remainder-loops`: gives a visible bound to the short loops that unrolling leaves, so that they
//! need no poll.
//!
//! They count from 0 until they *equal* a remainder such as `n & 7`, which is known not to be 0. Ending
//! them once the counter is no longer *below* it changes nothing, and needs no such knowledge:
//!
//! ```text
//! do ... while (++i != (n & 7));    =>    do ... while (++i < (n & 7));
//! ```
//!
//! Needs: induction variables, and the conditions on the way into the loop. Linear in the kernel.

use crate::analysis::conditions::{self, Comparison};
use crate::analysis::induction::{Counter, Edges};
use crate::llvm::{Builder, IntPredicate::*, Opcode, Value};

pub fn bound(function: Value) {
    let counters = function.instructions().into_iter().filter_map(Counter::of);
    let tests: Vec<_> = counters.filter_map(remainder_test).collect();
    for Comparison { left, right, test, outcome, .. } in tests {
        let predicate = if outcome { LLVMIntULT } else { LLVMIntUGE };
        test.replace(Builder::before(test).icmp(predicate, left, right));
    }
}

/// The test that repeats a counter's loop, if that is such a loop.
fn remainder_test(counter: Counter) -> Option<Comparison> {
    let (Edges { start, entering, latch }, repeats) = (counter.edges()?, counter.latch_test()?);
    let is_counted = start.is_zero()
        && counter.step() == Some(1)
        && (repeats.left, repeats.predicate) == (counter.next, LLVMIntNE)
        && repeats.right.is(Opcode::LLVMAnd)
        && repeats.test.users() == [latch.terminator()];
    is_counted.then_some(())?;

    // The limit is tested on the only way into the loop, so it is also fixed within the loop.
    let mut known = conditions::on_edge(entering, counter.phi.block());
    known.extend(conditions::assumed_in(entering));
    if let [before] = entering.predecessors()[..] {
        known.extend(conditions::on_edge(before, entering));
    }
    let rules_out_zero = |it: &Comparison| {
        it.left == repeats.right && it.predicate == LLVMIntNE && it.right.is_zero()
    };
    known.iter().any(rules_out_zero).then_some(repeats)
}
