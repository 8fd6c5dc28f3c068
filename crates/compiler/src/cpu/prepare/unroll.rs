//! Unrolls the loops that keep a small private array out of registers, as a sorting network's do.
//!
//! LLVM's own limit for unrolling knows nothing of that gain, and it has none for a loop that is
//! marked, so the size is bounded here.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::analysis::Graph;
use crate::llvm::{Block, Layout, Machine, Opcode, Value};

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

/// Loops by their headers, each with its latch and the most passes that it makes.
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
                user.operands().skip(1).try_for_each(|index| range(index, loops, 0).map(drop))?;
                find_loops(user, loops)?;
            }
            Opcode::LLVMPHI | Opcode::LLVMSelect => return None,
            _ => {}
        }
    }
    Some(())
}

/// The least and the greatest value of an expression of constants and counters.
fn range(value: Value, loops: &mut Loops, depth: u32) -> Option<[i64; 2]> {
    use Opcode::*;
    if let Some(constant) = value.as_int() {
        return Some([constant; 2]);
    }
    let mut of = |operand| (depth < MAX_DEPTH).then(|| range(operand, loops, depth + 1)).flatten();
    let combine: fn(i64, i64) -> Option<i64> = match value.opcode()? {
        LLVMSExt | LLVMZExt => {
            return of(value.operand(0)).filter(|[low, _]| *low >= 0 || value.is(LLVMSExt));
        }
        LLVMPHI => {
            let (start, limit, latch) = counter(value)?;
            let ([a, b], [c, d]) = (of(start)?, of(limit)?);
            let [low, high] = [a.min(c), b.max(d)];
            loops.insert(value.block(), (latch, high.abs_diff(low).saturating_add(1)));
            return Some([low, high]);
        }
        LLVMAdd => i64::checked_add,
        LLVMOr if value.is_disjoint() => i64::checked_add,
        LLVMSub => i64::checked_sub,
        LLVMMul => i64::checked_mul,
        LLVMShl => |a, b| a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?),
        _ => return None,
    };
    let (a, b) = (of(value.operand(0))?, of(value.operand(1))?);
    let mut corners =
        [combine(a[0], b[0])?, combine(a[0], b[1])?, combine(a[1], b[0])?, combine(a[1], b[1])?];
    corners.sort_unstable();
    Some([corners[0], corners[3]])
}

/// The start, the limit and the latch of a phi that goes from one to the other without wrapping.
fn counter(phi: Value) -> Option<(Value, Value, Value)> {
    use crate::llvm::IntPredicate::*;
    let steps = |next: &Value| {
        next.is(Opcode::LLVMAdd)
            && next.operand(0) == phi
            && next.operand(1).as_int().is_some_and(|step| step != 0)
            && (next.has_no_signed_wrap() || next.has_no_unsigned_wrap())
    };
    let (next, from) =
        phi.incoming().find(|edge| steps(&edge.0)).filter(|_| phi.operand_count() == 2)?;
    let test = from.terminator().condition().filter(|test| test.is(Opcode::LLVMICmp))?;
    // A loop that moves away from its limit may run until the counter overflows.
    let approaches = match test.int_predicate() {
        LLVMIntULT | LLVMIntULE | LLVMIntSLT | LLVMIntSLE => next.operand(1).as_int()? > 0,
        LLVMIntUGT | LLVMIntUGE | LLVMIntSGT | LLVMIntSGE => next.operand(1).as_int()? < 0,
        LLVMIntEQ | LLVMIntNE => true,
    };
    let repeats_if_true = from.successors().next() == Some(phi.block());
    let counts = approaches && repeats_if_true != (test.int_predicate() == LLVMIntEQ);
    let start = phi.operands().find(|&operand| operand != next)?;
    (counts && [phi, next].contains(&test.operand(0)))
        .then(|| (start, test.operand(1), from.terminator()))
}

fn growth(graph: &Graph, loops: &Loops) -> u64 {
    let added = |(node, block): (usize, &Block)| {
        let headers = graph.loops_around(node).map(|level| graph.blocks[graph.nodes[level].header]);
        let copies = headers
            .filter_map(|header| loops.get(&header))
            .fold(1, |all: u64, it| all.saturating_mul(it.1));
        (copies - 1).saturating_mul(block.instructions().count() as u64)
    };
    graph.blocks.iter().enumerate().map(added).fold(0, u64::saturating_add)
}
