//! Decides which loops need a poll.
//!
//! A *cost* is an upper estimate of a work-item's time on a GPU that is full of such work-items, in
//! units of 50 ns. Inner loops come first. One keeps clear of polls if it has a proven
//! bound, and the loop or function around it then stays within [`BUDGET`].

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::{LOOP, call};
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::{
    Graph, Interval, NodeId, back_edge_targets, max_trip_count, reverse_postorder,
};
use crate::library::{primitive, space};
use crate::llvm::{Block, Builder, Module, Opcode, Type, Value};

/// A cost's unit: an instruction of each of a core's 64 warps, at the clock of an idle GPU.
pub const NANOSECONDS: u64 = 50;

/// Some 13 ms.
const BUDGET: u64 = 1 << 18;

/// Each lane misses the caches; all use one bank; all on the GPU update one word.
const GLOBAL_ACCESS: u64 = 200;
const LOCAL_ACCESS: u64 = 16;
const GLOBAL_ATOMIC: u64 = 5000;
const LONG_OPERATION: u64 = 16;

#[derive(Default)]
pub struct Plan {
    /// The most that a work-item does before it ends or polls.
    pub cost: u64,
    /// The polls go before these instructions, or into these barriers.
    pub polls: Vec<Value>,
}

pub struct Planner<'a> {
    pub module: &'a Module,
    /// For a call that gives an id, a number above all its results.
    pub id_ends: &'a dyn Fn(Value) -> Option<u64>,
    /// Polls even in short loops.
    pub is_eager: bool,
    /// Whether a barrier may serve as its loop's poll, which keeps the group's branches uniform.
    pub polls_at_barriers: bool,
}

impl Planner<'_> {
    /// Also starts each loop with a call of [`LOOP`].
    pub fn plan(&self, kernel: Value) -> Result<Plan> {
        let mut helpers = FxHashMap::default();
        self.plan_function(kernel, self.is_eager, &mut helpers)
    }

    fn plan_function(
        &self,
        function: Value,
        is_eager: bool,
        helpers: &mut FxHashMap<Value, Option<u64>>,
    ) -> Result<Plan> {
        let callees = function.instructions().into_iter().filter_map(Value::callee);
        for helper in callees.filter(|callee| !callee.is_declaration()) {
            if !helpers.contains_key(&helper) {
                helpers.insert(helper, None);
                let plan = self.plan_function(helper, false, helpers)?;
                helpers.insert(helper, plan.polls.is_empty().then_some(plan.cost));
            }
            ensure!(helpers[&helper].is_some(), "a function that cannot be inlined may never end");
        }
        let cost_of = |block: Block| -> u64 {
            let own = |it: Value| it.callee().and_then(|callee| *helpers.get(&callee)?);
            block.instructions().map(|it| own(it).unwrap_or_else(|| cost(it))).sum()
        };
        Ok(match Graph::new(function) {
            Some(graph) => self.plan_nest(&graph, is_eager, &cost_of),
            None => self.plan_tangle(function, &cost_of),
        })
    }

    fn plan_nest(&self, graph: &Graph, is_eager: bool, cost_of: &dyn Fn(Block) -> u64) -> Plan {
        // For each level: the cost of its own blocks, and its loops with their cost for one pass.
        let mut levels = FxHashMap::<Option<NodeId>, (u64, Vec<(NodeId, u64)>)>::default();
        for (node, &block) in graph.blocks.iter().enumerate() {
            levels.entry(graph.nodes[node].parent).or_default().0 += cost_of(block);
        }
        let (mut plan, mut marks) = (Plan::default(), Vec::new());
        for level in graph.loops().map(Some).chain([None]) {
            let (mut total, inner) = levels.remove(&level).unwrap_or_default();
            total += inner.iter().map(|(_, pass)| pass).sum::<u64>();
            let rated = inner.into_iter().map(|(node, pass)| {
                let bound = if is_eager { None } else { self.bound(graph, node) };
                (bound.map(|bound| (bound - 1).saturating_mul(pass)), bound, node)
            });
            let mut rated: Vec<_> = rated.collect();
            rated.sort_by_key(|&(extra, _, node)| (extra, Reverse(node)));
            for (extra, bound, node) in rated {
                let extra = extra.filter(|&extra| total.saturating_add(extra) <= BUDGET);
                let header = graph.header(node);
                marks.push((header, extra.and(bound).unwrap_or(0)));
                total += extra.unwrap_or(0);
                if extra.is_none() {
                    let unavoidable = graph.blocks_of_each_iteration(node);
                    let mut barriers = (unavoidable.iter().flat_map(|block| block.instructions()))
                        .filter(|&it| {
                            self.polls_at_barriers && it.is_call_to(&[primitive::BARRIER])
                        });
                    plan.polls
                        .push(barriers.next().unwrap_or_else(|| mark(self.module, header, 0)));
                }
            }
            match level {
                Some(node) => {
                    levels.entry(graph.nodes[node].parent).or_default().1.push((node, total))
                }
                None => plan.cost = total,
            }
        }
        marks.into_iter().for_each(|(header, bound)| _ = mark(self.module, header, bound));
        plan
    }

    /// Where a cycle has several entries, each edge that goes back leads to a poll.
    fn plan_tangle(&self, function: Value, cost_of: &dyn Fn(Block) -> u64) -> Plan {
        let blocks = reverse_postorder(function.entry(), |_| true);
        let headers = back_edge_targets(&blocks).into_iter();
        Plan {
            cost: blocks.iter().map(|&block| cost_of(block)).sum(),
            polls: headers.map(|header| mark(self.module, header, 0)).collect(),
        }
    }

    fn bound(&self, graph: &Graph, loop_id: NodeId) -> Option<u64> {
        let id_range = |call| (self.id_ends)(call).map(Interval::below);
        // The kernels that never end are mostly those with undefined behaviour.
        max_trip_count(graph, loop_id, &Ranges::new(Trust::Operations).with_inputs(&id_range))
    }
}

/// Starts a loop's header with its bound, once.
pub fn mark(module: &Module, header: Block, passes: u64) -> Value {
    let first = header.first_non_phi();
    if first.is_call_to(&[LOOP]) {
        return first;
    }
    call(module, &Builder::before(first), LOOP, Type::void(), &[Value::i64(passes as i64)])
}

fn cost(instruction: Value) -> u64 {
    use Opcode::*;
    let is_local = |pointer: Value| pointer.ty().address_space() == space::LOCAL;
    let access = |pointer: Value, ty: Type| match pointer.ty().address_space() {
        space::PRIVATE if instruction.metadata("invariant.load").is_some() => 1,
        space::LOCAL => LOCAL_ACCESS * u64::from(ty.lanes().div_ceil(4)),
        _ => GLOBAL_ACCESS * u64::from(ty.lanes().div_ceil(4)),
    };
    let lanes = u64::from(instruction.ty().lanes());
    match instruction.opcode() {
        Some(LLVMLoad) => access(instruction.operand(0), instruction.ty()),
        Some(LLVMStore) => access(instruction.operand(1), instruction.operand(0).ty()),
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) if is_local(instruction.operand(0)) => {
            GLOBAL_ACCESS
        }
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => GLOBAL_ATOMIC,
        Some(LLVMFence) => GLOBAL_ACCESS,
        Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMFDiv | LLVMFRem) => {
            LONG_OPERATION * lanes
        }
        Some(LLVMCall) => match (instruction.assembly(), instruction.intrinsic()) {
            // Whatever has an address may be an atomic.
            (Some(text), _) => {
                text.matches(';').count() as u64 + text.matches('[').count() as u64 * GLOBAL_ATOMIC
            }
            (_, Some(name)) if name.contains("mem") => 4 * GLOBAL_ACCESS,
            (_, Some(_)) => 2 * lanes,
            _ => LONG_OPERATION,
        },
        Some(LLVMPHI | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => 0,
        _ => lanes,
    }
}
