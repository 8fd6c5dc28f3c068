//! Decides which loops need a *poll*, which asks in each iteration whether the work-item's time is up.
//!
//! Inner loops are decided first, and of those side by side the cheapest. A loop goes without a poll if
//! it has a proven trip count, and the loop or function around it then stays within [`BUDGET`]:
//!
//! ```text
//! for (i = 0; i < n; i++)             for (i = 0; i < n; i++) { poll;
//!     for (j = 0; j < 64; j++)   =>       for (j = 0; j < 64; j++)       at most 64 iterations
//!         s += a[i + j];                      s += a[i + j]; }
//! ```
//!
//! Needs: the control-flow graph, trip counts and each instruction's [`cost`]. Cost: linear in the
//! function, and a sort of each loop's inner loops.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::{LOOP, call, cost};
use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::{
    Graph, Interval, NodeId, back_edge_targets, max_trip_count, reverse_postorder,
};
use crate::library::primitive;
use crate::llvm::{Block, Builder, Module, Type, Value};

/// The most that a work-item may cost without a poll, which is about 13 ms.
const BUDGET: u64 = 1 << 18;

#[derive(Default)]
pub struct Plan {
    /// The most that a work-item does before it ends or polls.
    pub cost: u64,
    /// A poll follows each of these marks, or is part of each of these barriers.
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

/// The function, or one iteration of a loop.
#[derive(Default)]
struct Scope {
    /// Of its own blocks, and of one iteration of each of its loops.
    cost: u64,
    /// The loops directly inside it, each with the cost of one iteration.
    loops: Vec<(NodeId, u64)>,
}

impl Planner<'_> {
    /// Also starts each loop with a call of [`LOOP`].
    pub fn plan(&self, kernel: Value) -> Result<Plan> {
        let mut helpers = FxHashMap::default();
        self.plan_function(kernel, self.is_eager, &mut helpers)
    }

    /// `helpers` holds the cost of each function seen so far; `None` if it recurses or needs a poll.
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
            block.instructions().map(|it| own(it).unwrap_or_else(|| cost::of(it))).sum()
        };
        Ok(match Graph::new(function) {
            Some(graph) => self.plan_reducible(&graph, is_eager, &cost_of),
            None => self.plan_irreducible(function, &cost_of),
        })
    }

    fn plan_reducible(
        &self,
        graph: &Graph,
        is_eager: bool,
        cost_of: &dyn Fn(Block) -> u64,
    ) -> Plan {
        let mut scopes = FxHashMap::<Option<NodeId>, Scope>::default();
        for (node, &block) in graph.nodes.iter().zip(&graph.blocks) {
            scopes.entry(node.parent).or_default().cost += cost_of(block);
        }
        let (mut plan, mut bounds) = (Plan::default(), Vec::new());
        for scope in graph.loops().map(Some).chain([None]) {
            let Scope { mut cost, loops } = scopes.remove(&scope).unwrap_or_default();
            let with_bound = |(loop_id, iteration): (NodeId, u64)| {
                let bound = if is_eager { None } else { self.bound(graph, loop_id) };
                // The first iteration is counted already.
                (bound.map(|bound| (bound - 1).saturating_mul(iteration)), bound, loop_id)
            };
            let mut loops: Vec<_> = loops.into_iter().map(with_bound).collect();
            loops.sort_by_key(|&(repeats, _, loop_id)| (repeats, Reverse(loop_id)));
            for (repeats, bound, loop_id) in loops {
                let repeats = repeats.filter(|&repeats| cost.saturating_add(repeats) <= BUDGET);
                bounds.push((graph.header(loop_id), repeats.and(bound).unwrap_or(0)));
                match repeats {
                    Some(repeats) => cost += repeats,
                    None => plan.polls.push(self.place_poll(graph, loop_id)),
                }
            }
            match scope {
                Some(loop_id) => {
                    let outer = scopes.entry(graph.nodes[loop_id].parent).or_default();
                    outer.cost += cost;
                    outer.loops.push((loop_id, cost));
                }
                None => plan.cost = cost,
            }
        }
        bounds.into_iter().for_each(|(header, bound)| _ = mark(self.module, header, bound));
        plan
    }

    /// The first barrier that every iteration runs, or else the mark at the start of the loop.
    fn place_poll(&self, graph: &Graph, loop_id: NodeId) -> Value {
        let barrier = (graph.blocks_of_each_iteration(loop_id).into_iter())
            .flat_map(Block::instructions)
            .find(|it| self.polls_at_barriers && it.is_call_to(&[primitive::BARRIER]));
        barrier.unwrap_or_else(|| mark(self.module, graph.header(loop_id), 0))
    }

    /// Where a cycle has several entries, each edge that goes back leads to a poll.
    fn plan_irreducible(&self, function: Value, cost_of: &dyn Fn(Block) -> u64) -> Plan {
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

/// Starts a loop's header with a call of [`LOOP`], unless it has one, and returns that call.
pub fn mark(module: &Module, header: Block, iterations: u64) -> Value {
    let first = header.first_non_phi();
    if first.is_call_to(&[LOOP]) {
        return first;
    }
    call(module, &Builder::before(first), LOOP, Type::void(), &[Value::i64(iterations as i64)])
}
