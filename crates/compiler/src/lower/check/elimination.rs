//! Removes the checks that the ranges of ids, arguments and loop counters prove unable to fail.
//!
//! ```text
//! for (i = 0; i < 8; i++)                               for (i = 0; i < 8; i++)
//!     if (4 * i <= 28) own[i] = 0; else report();  =>       own[i] = 0;
//! ```
//!
//! This comes before the optimiser, which would find loops with checks too long to unroll, and so leave
//! private arrays in memory.
//!
//! Needs: the control-flow graph, conditions and ranges. Cost: LLVM's passes, and two questions about
//! ranges for each check in each of two rounds.

use anyhow::Result;

use crate::analysis::Graph;
use crate::analysis::conditions::{self, Comparison};
use crate::analysis::ranges::{Ranges, Trust};
use crate::llvm::{Block, Machine, Value};
use crate::lower::ids;

/// Ends with rotated loops that count up to an exact end.
const COUNT_LOOPS: &str = "sccp,simplifycfg,instcombine<no-verify-fixpoint>,\
    correlated-propagation,constraint-elimination,simplifycfg,loop(loop-rotate),\
    instcombine<no-verify-fixpoint>,loop(indvars)";

const UNROLL: &str = "simplifycfg,adce,loop(loop-unroll-full),sroa,\
    instcombine<no-verify-fixpoint>,correlated-propagation,loop(indvars)";

/// `id_ends` are the functions that give ids, each with a number above all its results.
pub fn drop_proven(
    function: Value,
    id_ends: &[(&str, u64)],
    machine: Option<&Machine>,
) -> Result<()> {
    for passes in [COUNT_LOOPS, UNROLL] {
        function.run_passes(passes, machine)?;
        decide_checks(function, id_ends);
    }
    function.run_passes("simplifycfg,adce", machine)
}

fn decide_checks(function: Value, id_ends: &[(&str, u64)]) {
    let Some(graph) = Graph::new(function) else { return };
    let id_range = |call| ids::range(id_ends, call);
    let decide = |(&block, known): (&Block, Vec<Comparison>)| {
        let fault = block.unlikely_successor()?;
        let (test, fails) = conditions::branch_towards(block, |to| to == fault)?;
        let ranges = Ranges::new(Trust::ControlFlow(&known)).with_inputs(&id_range);
        ranges.rules_out(Comparison::of(test, fails)?).then_some((block.terminator(), !fails))
    };
    let decided: Vec<_> =
        graph.blocks.iter().zip(conditions::dominating(&graph)).filter_map(decide).collect();
    for (branch, outcome) in decided {
        branch.set_operand(0, Value::bool(outcome));
    }
}
