//! Chooses the code that gets a second version, without masks, for steps in which all lanes are on.
//!
//! A test of ids parts the lanes only at the edge of the range or in a loop's last iteration, and
//! elsewhere its masks are wasted:
//!
//! ```text
//!                                        for (; all(i < n); i += size) sum += a[i];
//! for (i = id; i < n; i += size)   =>    for (; any(i < n); i += size)
//!     sum += a[i];                           if (i < n) sum += a[i];
//! ```
//!
//! Needs: a [`VectorPlan`]. Linear in the region, and it adds a bounded amount of code.

use rustc_hash::FxHashSet;

use super::access::Access;
use super::vector::VectorPlan;
use crate::analysis::NodeId;
use crate::analysis::uniformity::Reach;
use crate::cpu::tuning::build_time::MAX_VERSIONED_LENGTH;
use crate::cpu::tuning::cycles::LOOP_ITERATIONS;
use crate::cpu::tuning::step::{LENGTH_A_MASK_REPAYS, MIN_MASKS_SAVED};
use crate::llvm::{Opcode, Value};

#[derive(Default)]
pub struct Versions {
    /// Nodes that are emitted twice with all that they dominate. The entry's mask is the row's end.
    pub guarded: FxHashSet<NodeId>,
    /// Loops that run without masks until the first lane leaves.
    pub loops: FxHashSet<NodeId>,
}

/// A node and all that it dominates.
#[derive(Clone, Copy, Default)]
struct Subtree {
    length: u32,
    /// The accesses that would lose their masks with the node's, weighted by the loops around them.
    masks: f32,
}

/// `is_ragged` says that a row may end within a step.
pub fn choose(plan: &VectorPlan, is_ragged: bool) -> Versions {
    let (graph, flows) = (&*plan.graph, &plan.uniformity.flows);
    let mut versions = Versions::default();
    let mut budget = MAX_VERSIONED_LENGTH / plan.step.parts() as u32;
    let mut subtrees = vec![Subtree::default(); graph.nodes.len()];
    // Inner code comes first, as it runs most often.
    for &id in graph.order.iter().rev() {
        let node = &graph.nodes[id];
        let mut own = if graph.is_loop(id) { subtrees[node.header] } else { block(plan, id) };
        let mut take = |code: Subtree| {
            let pays = code.masks >= MIN_MASKS_SAVED
                && code.masks * LENGTH_A_MASK_REPAYS >= code.length as f32;
            let rest = budget.checked_sub(code.length).filter(|_| pays);
            rest.inspect(|&rest| budget = rest).is_some()
        };
        if graph.is_loop(id) {
            own.masks *= LOOP_ITERATIONS;
            if flows[id].splits {
                let mut exits = graph.blocks_in(id).into_iter().filter(|&from| {
                    graph.successors(from).any(|to| !graph.contains(id, graph.blocks[to]))
                });
                if exits.all(|exit| follows_ids(plan, exit)) && take(own) {
                    versions.loops.insert(id);
                    own.length *= 2;
                }
                own.masks = 0.0;
            }
        }
        for &child in &node.children {
            own.length += subtrees[child].length;
            own.masks += subtrees[child].masks;
        }
        let is_guarded = flows[id].reach == Reach::Some;
        if is_guarded || id == 0 && is_ragged {
            if node.predecessors.iter().all(|&from| follows_ids(plan, from)) && take(own) {
                versions.guarded.insert(id);
                own.length *= 2;
            }
            own.masks = 0.0;
        }
        subtrees[id] = own;
    }
    versions
}

fn block(plan: &VectorPlan, id: NodeId) -> Subtree {
    let instructions = || plan.graph.blocks[id].instructions();
    let pays_for_mask = |it: &Value| match plan.accesses.get(it) {
        None | Some(Access::Uniform) => false,
        // In a loop even a free mask is carried and tested.
        Some(_) => plan.graph.nodes[id].depth > 0 || !plan.is_one_masked_access(*it),
    };
    Subtree {
        length: instructions().count() as u32,
        masks: instructions().filter(pays_for_mask).count() as f32,
    }
}

/// Whether a node ends in a branch that ids decide, or in none that parts the lanes.
fn follows_ids(plan: &VectorPlan, node: NodeId) -> bool {
    let Some(block) = plan.graph.blocks.get(node) else { return true };
    let mut pending: Vec<_> = block.terminator().condition().into_iter().collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if plan.uniformity.shape(value).lanes.guess().is_some() || !seen.insert(value) {
            continue;
        }
        use Opcode::*;
        let is_logic =
            matches!(value.opcode(), Some(LLVMAnd | LLVMOr | LLVMXor | LLVMSelect | LLVMFreeze));
        if !(value.is(LLVMICmp) || is_logic && value.ty().bits() == 1) {
            return false;
        }
        pending.extend(value.operands());
    }
    true
}
