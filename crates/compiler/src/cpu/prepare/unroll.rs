//! Unrolls the loops that keep a small private array out of registers, as a sorting network's do.
//!
//! LLVM's own limit for unrolling knows nothing of that gain, and it has none for a loop that is
//! marked, so the size is bounded here.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::analysis::Graph;
use crate::analysis::induction::Counter;
use crate::analysis::ranges::{Ranges, Trust};
use crate::llvm::{Block, IntPredicate, Layout, Machine, Opcode, Value, signed};

/// Larger arrays would only be spilled.
const MAX_ARRAY_BYTES: u64 = 256;

/// Several arrays that are larger together fill the registers, and leave a step one vector that waits
/// on itself. In memory they allow four.
const MAX_JOINT_BYTES: u64 = 192;

/// The instructions that unrolling may add to a kernel.
const MAX_GROWTH: u64 = 5000;

const MAX_DEPTH: u32 = 12;

/// Inner loops may get their counts only once the outer ones are gone.
const PASSES: &str = "loop(loop-unroll-full),instcombine<no-verify-fixpoint>,simplifycfg,\
    loop(loop-unroll-full),sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,adce";

/// Loops by their headers, each with its latch and the most iterations that it makes.
type Loops = FxHashMap<Block, (Value, u64)>;

pub fn free_arrays(function: Value, layout: Layout, machine: &Machine) -> Result<()> {
    let is_small = |it: &Value| {
        it.is(Opcode::LLVMAlloca) && layout.size(it.allocated_type()) <= MAX_ARRAY_BYTES
    };
    let arrays: Vec<_> = function.entry().instructions().filter(is_small).collect();
    let Some(graph) = (!arrays.is_empty()).then(|| Graph::new(function)).flatten() else {
        return Ok(());
    };
    let (mut chosen, mut sizes) = (Loops::default(), Vec::new());
    for array in arrays {
        let mut loops = chosen.clone();
        if find_loops(array, &mut loops).is_some() && growth(&graph, &loops) <= MAX_GROWTH {
            chosen = loops;
            sizes.push(layout.size(array.allocated_type()));
        }
    }
    if chosen.is_empty() || (sizes.len() > 1 && sizes.iter().sum::<u64>() > MAX_JOINT_BYTES) {
        return Ok(());
    }
    chosen.values().for_each(|(latch, _)| latch.request_unrolling(None));
    function.run_passes(PASSES, Some(machine))
}

/// Adds the loops that count the indices applied to a pointer. `None` if data decides any.
fn find_loops(pointer: Value, loops: &mut Loops) -> Option<()> {
    for user in pointer.users() {
        match user.opcode()? {
            Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast => {
                user.operands().skip(1).try_for_each(|index| find_counters(index, loops, 0))?;
                find_loops(user, loops)?;
            }
            Opcode::LLVMPHI | Opcode::LLVMSelect => return None,
            _ => {}
        }
    }
    Some(())
}

/// Adds the loops whose counters an index is computed from. `None` if anything else goes into it.
fn find_counters(index: Value, loops: &mut Loops, depth: u32) -> Option<()> {
    use Opcode::*;
    if index.as_int().is_some() {
        return Some(());
    }
    let sources = match index.opcode().filter(|_| depth < MAX_DEPTH)? {
        LLVMSExt | LLVMZExt | LLVMAdd | LLVMSub | LLVMMul | LLVMShl => index.operands().collect(),
        LLVMOr if index.is_disjoint() => index.operands().collect(),
        LLVMPHI => {
            let counter = Counter::of(index)?;
            let (edges, limit) = (counter.edges()?, approached_limit(counter)?);
            let ranges = Ranges::new(Trust::ControlFlow(&[]));
            let crossed = ranges.of(edges.start)?.hull(ranges.of(limit)?);
            let iterations = u64::try_from(crossed.max - crossed.min + 1).ok()?;
            loops.insert(index.block(), (edges.latch.terminator(), iterations));
            vec![edges.start, limit]
        }
        _ => return None,
    };
    sources.into_iter().try_for_each(|source| find_counters(source, loops, depth + 1))
}

/// The limit towards which a counter moves without wrapping. A loop that moves away from its limit may
/// run until the counter overflows.
fn approached_limit(counter: Counter) -> Option<Value> {
    use IntPredicate::*;
    let (test, step) = (counter.latch_test()?, counter.step()?);
    let approaches = match signed(test.predicate) {
        LLVMIntSLT | LLVMIntSLE => step > 0,
        LLVMIntSGT | LLVMIntSGE => step < 0,
        other => other == LLVMIntNE && step != 0,
    };
    let cannot_wrap = counter.next.has_no_signed_wrap() || counter.next.has_no_unsigned_wrap();
    (approaches && cannot_wrap).then_some(test.right)
}

fn growth(graph: &Graph, loops: &Loops) -> u64 {
    let added = |(node, block): (usize, &Block)| {
        let headers = graph.loops_around(node).map(|loop_id| graph.header(loop_id));
        let copies = headers
            .filter_map(|header| loops.get(&header))
            .fold(1, |all: u64, it| all.saturating_mul(it.1));
        (copies - 1).saturating_mul(block.instructions().count() as u64)
    };
    graph.blocks.iter().enumerate().map(added).fold(0, u64::saturating_add)
}
