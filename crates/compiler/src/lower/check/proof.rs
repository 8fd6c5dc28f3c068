//! Removes the checks that the ranges of ids, arguments and loop counters decide.
//!
//! This comes before the optimiser, which would find loops with checks too long to unroll, and so
//! leave private arrays in memory.

use std::ops::Range;

use anyhow::Result;

use crate::llvm::{Builder, IntPredicate, Machine, Opcode, Value};

/// Ends with rotated loops that count up to an exact end.
const COUNT_LOOPS: &str = "sccp,simplifycfg,instcombine<no-verify-fixpoint>,\
    correlated-propagation,constraint-elimination,simplifycfg,loop(loop-rotate),\
    instcombine<no-verify-fixpoint>,loop(indvars)";

const UNROLL: &str = "simplifycfg,adce,loop(loop-unroll-full),sroa,\
    instcombine<no-verify-fixpoint>,correlated-propagation,loop(indvars),simplifycfg";

pub fn drop_proven(function: Value, machine: Option<&Machine>) -> Result<()> {
    function.run_passes(COUNT_LOOPS, machine)?;
    // One of LLVM's analyses knows the ranges of counters, another those that branches establish.
    // An index such as `(y + dy) * width` needs both.
    let phis: Vec<_> = function.blocks().flat_map(|block| block.phis()).collect();
    for (counter, range) in phis.into_iter().filter_map(|phi| Some((phi, range_of(phi)?))) {
        assume_within(counter, range);
    }
    function.run_passes("correlated-propagation", machine)?;
    let is_hint = |call: &Value| call.intrinsic().as_deref() == Some("assume");
    function.instructions().into_iter().filter(is_hint).for_each(Value::erase);
    function.run_passes(UNROLL, machine)
}

/// The values of a phi that counts by one from a constant, and leaves its loop at a larger one.
fn range_of(counter: Value) -> Option<Range<i64>> {
    let mut edges: Vec<_> = counter.incoming().collect();
    edges.sort_by_key(|(value, _)| !value.is_constant());
    let [(start, _), (next, latch)] = edges[..] else { return None };
    let test = latch.terminator().condition().filter(|test| test.is(Opcode::LLVMICmp))?;
    let edge_at_end = match test.int_predicate() {
        IntPredicate::LLVMIntEQ => 0,
        IntPredicate::LLVMIntNE => 1,
        _ => return None,
    };
    let counts = next.is(Opcode::LLVMAdd)
        && next.operand(0) == counter
        && next.operand(1).as_int() == Some(1)
        && test.operand(0) == next
        && latch.terminator().is(Opcode::LLVMBr)
        && latch.successors().nth(edge_at_end) != Some(counter.block());
    Some(start.as_int()?..test.operand(1).as_int()?).filter(|range| counts && !range.is_empty())
}

fn assume_within(counter: Value, range: Range<i64>) {
    let mut body = counter.block().instructions().filter(|first| !first.is(Opcode::LLVMPHI));
    let builder = Builder::before(body.next().expect("a block has a terminator"));
    for (predicate, limit) in
        [(IntPredicate::LLVMIntSGE, range.start), (IntPredicate::LLVMIntSLT, range.end)]
    {
        let holds = builder.icmp(predicate, counter, counter.ty().const_int(limit));
        builder.intrinsic("assume", &[], &[holds]);
    }
}
