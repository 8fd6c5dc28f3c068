//! Unrolls the loops that keep a small private array out of registers. Its indices then become
//! constants, and its elements values:
//!
//! ```text
//! for (i = 0; i < 3; i++) t[i] = a[i * n];    =>    t0 = a[0], t1 = a[n], t2 = a[2 * n];
//! ```
//!
//! LLVM's own limit for unrolling knows nothing of that gain, and it has none for a loop that is
//! marked, so the size is bounded here.
//!
//! Needs: control flow, induction, ranges. Linear in the kernel for each array.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::induction::Counter;
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::{Graph, derivation, effects};
use crate::cpu::kernel::Kernel;
use crate::cpu::tuning::build_time::{MAX_INDEX_DEPTH, MAX_UNROLLING_GROWTH};
use crate::cpu::tuning::private::{MAX_CARRIED_REGISTERS, MAX_PROMOTED_BYTES};
use crate::llvm::{Block, IntPredicate, Opcode, Value, signed};

/// Inner loops may get their counts only once the outer ones are gone.
const PASSES: &str = "loop(loop-unroll-full),instcombine<no-verify-fixpoint>,simplifycfg,\
    loop(loop-unroll-full),sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,adce";

/// Loops by their headers, each with its latch and the most iterations that it makes.
type Loops = FxHashMap<Block, (Value, u64)>;

pub fn free_arrays(kernel: &mut Kernel) -> Result<()> {
    let (function, layout) = (kernel.function(), kernel.lowered.module.layout());
    let is_small = |it: &Value| {
        it.is(Opcode::LLVMAlloca) && layout.size(it.allocated_type()) <= MAX_PROMOTED_BYTES
    };
    let arrays: Vec<_> = function.entry().instructions().filter(is_small).collect();
    let Some(graph) = (!arrays.is_empty()).then(|| Graph::new(function)).flatten() else {
        return Ok(());
    };
    let (mut chosen, mut promoted) = (Loops::default(), Vec::new());
    for array in arrays {
        let mut loops = chosen.clone();
        if find_loops(array, &mut loops).is_some() && growth(&graph, &loops) <= MAX_UNROLLING_GROWTH
        {
            chosen = loops;
            promoted.push(array);
        }
    }
    // Each word of a work-item's takes one register.
    let carried = used_in_other_loops(&graph, &chosen);
    promoted.retain(|array| carried.contains(array));
    let registers: u64 =
        promoted.iter().map(|array| layout.size(array.allocated_type()).div_ceil(4)).sum();
    let overfills = registers as f32 > MAX_CARRIED_REGISTERS * kernel.isa.vector_registers as f32;
    if chosen.is_empty() || promoted.len() > 1 && overfills {
        return Ok(());
    }
    chosen.values().for_each(|(latch, _)| latch.request_unrolling(None));
    function.run_passes(PASSES, Some(&kernel.machine))
}

/// The variables that are used in a loop which stays one.
fn used_in_other_loops(graph: &Graph, unrolled: &Loops) -> FxHashSet<Value> {
    let stays = |loop_id| !unrolled.contains_key(&graph.header(loop_id));
    let blocks = (0..graph.blocks.len()).filter(|&block| graph.loops_around(block).any(stays));
    let pointers =
        blocks.flat_map(|block| graph.blocks[block].instructions()).filter_map(effects::address);
    pointers.filter_map(|pointer| derivation(pointer).last()).collect()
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
    let sources = match index.opcode().filter(|_| depth < MAX_INDEX_DEPTH)? {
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
