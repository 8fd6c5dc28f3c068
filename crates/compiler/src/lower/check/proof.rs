//! Removes the checks that the ranges of ids, arguments and loop counters decide.
//!
//! This comes before the optimiser, which would find loops with checks too long to unroll, and so
//! leave private arrays in memory.

use anyhow::Result;

use super::ranges::{Fact, Ranges};
use crate::analysis::Graph;
use crate::llvm::{Block, Machine, Opcode, Value};

/// Ends with rotated loops that count up to an exact end.
const COUNT_LOOPS: &str = "sccp,simplifycfg,instcombine<no-verify-fixpoint>,\
    correlated-propagation,constraint-elimination,simplifycfg,loop(loop-rotate),\
    instcombine<no-verify-fixpoint>,loop(indvars)";

const UNROLL: &str = "simplifycfg,adce,loop(loop-unroll-full),sroa,\
    instcombine<no-verify-fixpoint>,correlated-propagation,loop(indvars)";

/// The most facts that are kept for a place; those of the outermost branches.
const MAX_FACTS: usize = 16;

/// `ids` are the functions that give ids, each with a number above all its results.
pub fn drop_proven(function: Value, ids: &[(&str, u64)], machine: Option<&Machine>) -> Result<()> {
    for passes in [COUNT_LOOPS, UNROLL] {
        function.run_passes(passes, machine)?;
        decide_checks(function, ids);
    }
    function.run_passes("simplifycfg,adce", machine)
}

fn decide_checks(function: Value, ids: &[(&str, u64)]) {
    let Some(graph) = Graph::new(function) else { return };
    let predecessors = graph.block_predecessors();
    let mut known: Vec<Vec<Fact>> = vec![Vec::new(); graph.nodes.len()];
    let mut decided = Vec::new();
    for &id in &graph.order {
        let node = &graph.nodes[id];
        known[id] = node.dominator.or(node.parent).map_or(Vec::new(), |outer| known[outer].clone());
        if graph.is_loop(id) {
            continue;
        }
        let block = graph.blocks[id];
        if let [from] = predecessors[id][..]
            && let Some((condition, outcome)) = edge_test(graph.blocks[from], block)
        {
            known[id].extend(Fact::all_from(condition, outcome));
            known[id].truncate(MAX_FACTS);
        }
        if let Some((test, fails)) = block.unlikely_successor().and_then(|to| edge_test(block, to))
            && Ranges::new(ids, &known[id]).rules_out(test, fails)
        {
            decided.push((block.terminator(), !fails));
        }
    }
    for (branch, outcome) in decided {
        branch.set_operand(0, Value::bool(outcome));
    }
}

/// The condition of a two-way branch, and the outcome with which it leads to `to`.
fn edge_test(from: Block, to: Block) -> Option<(Value, bool)> {
    let branch = Some(from.terminator()).filter(|branch| branch.is(Opcode::LLVMBr))?;
    Some((branch.condition()?, from.successors().next() == Some(to)))
}
