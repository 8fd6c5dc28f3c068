//! The comparisons of integers that hold where a branch has gone one way.
//!
//! ```text
//! if (i >= 0 && i < n) { A } else { B }      =>     in A: i >= 0 and i < n; in B: nothing
//! ```
//!
//! Needs: nothing, but [`dominating`] takes the control-flow graph. Cost: constant for each branch.

use super::Graph;
use crate::llvm::{Block, IntPredicate, Opcode, Value, mirror, negate};

/// The most terms of one condition that are looked at.
const MAX_TERMS: usize = 200;

/// The most comparisons that [`dominating`] keeps for a block: those of the outermost branches.
const MAX_DOMINATING: usize = 16;

/// `left <predicate> right`, for integers of up to 64 bits.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub left: Value,
    pub predicate: IntPredicate,
    pub right: Value,
    /// The instruction that compares, and its result when the comparison holds.
    pub test: Value,
    pub outcome: bool,
    /// It comes after a `&&` or a `||`, so `test` may be poison where an earlier term decides.
    pub is_short_circuited: bool,
}

impl Comparison {
    /// What holds if `test`, an `icmp`, has this outcome.
    pub fn of(test: Value, outcome: bool) -> Option<Self> {
        let left = test.is(Opcode::LLVMICmp).then(|| test.operand(0))?;
        let predicate = if outcome { test.int_predicate() } else { negate(test.int_predicate()) };
        let right = test.operand(1);
        (left.ty().is_int() && left.ty().bits() <= 64).then_some(Self {
            left,
            predicate,
            right,
            test,
            outcome,
            is_short_circuited: false,
        })
    }

    /// As it is, and with its sides swapped.
    pub fn both_ways(self) -> [Self; 2] {
        let predicate = mirror(self.predicate);
        [self, Self { left: self.right, predicate, right: self.left, ..self }]
    }
}

/// The comparisons that all hold if a condition has this outcome, from left to right.
pub fn implied_by(condition: Value, outcome: bool) -> Vec<Comparison> {
    let (mut found, mut pending) = (Vec::new(), vec![(condition, false)]);
    for _ in 0..MAX_TERMS {
        let Some((term, is_short_circuited)) = pending.pop() else { break };
        let is = |index, value: bool| term.operand(index) == Value::bool(value);
        let second = match (term.opcode(), outcome) {
            (Some(Opcode::LLVMAnd), true) | (Some(Opcode::LLVMOr), false) => {
                (term.operand(1), is_short_circuited)
            }
            (Some(Opcode::LLVMSelect), true) if is(2, false) => (term.operand(1), true),
            (Some(Opcode::LLVMSelect), false) if is(1, true) => (term.operand(2), true),
            _ => {
                let comparison = Comparison::of(term, outcome);
                found.extend(comparison.map(|it| Comparison { is_short_circuited, ..it }));
                continue;
            }
        };
        pending.extend([second, (term.operand(0), is_short_circuited)]);
    }
    found
}

/// If a block ends in a two-way branch of which exactly one target is `wanted`: the condition, and the
/// outcome that leads there.
pub fn branch_towards(from: Block, wanted: impl Fn(Block) -> bool) -> Option<(Value, bool)> {
    let condition =
        from.terminator().condition().filter(|_| from.terminator().is(Opcode::LLVMBr))?;
    let targets: Vec<_> = from.successors().map(wanted).collect();
    (targets[0] != targets[1]).then_some((condition, targets[0]))
}

/// The comparisons that hold whenever control goes from one block straight to another.
pub fn on_edge(from: Block, to: Block) -> Vec<Comparison> {
    let branch = branch_towards(from, |target| target == to);
    branch.map_or(Vec::new(), |(condition, outcome)| implied_by(condition, outcome))
}

/// What a block's calls of `llvm.assume` promise. A faulty kernel may break such a promise.
pub fn assumed_in(block: Block) -> impl Iterator<Item = Comparison> {
    let calls = block.instructions().filter(|it| it.intrinsic().as_deref() == Some("assume"));
    calls.flat_map(|call| implied_by(call.operand(0), true))
}

/// For each node, the comparisons of the edges that every path to it takes, outermost first.
pub fn dominating(graph: &Graph) -> Vec<Vec<Comparison>> {
    let predecessors = graph.block_predecessors();
    let mut known = vec![Vec::new(); graph.nodes.len()];
    for &id in &graph.order {
        let node = &graph.nodes[id];
        known[id] = node.dominator.or(node.parent).map_or(Vec::new(), |outer| known[outer].clone());
        // An edge into a loop counts for the loop's node, and its header inherits that.
        let mut entering = predecessors[node.header].iter().filter(|&&from| from < node.header);
        if let (Some(&from), None, None) = (entering.next(), entering.next(), graph.loop_at(id)) {
            // In `i < n && n < 100`, the last term bounds the first.
            known[id].extend(on_edge(graph.blocks[from], graph.header(id)).into_iter().rev());
            known[id].truncate(MAX_DOMINATING);
        }
    }
    known
}
