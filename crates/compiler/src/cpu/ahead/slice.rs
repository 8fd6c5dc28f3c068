//! Finds the part of an iteration that depends on no earlier one.

use rustc_hash::FxHashSet;

use super::counted::CountedLoop;
use super::dependence::{Dependence, has_effect};
use crate::analysis::{Graph, effects};
use crate::llvm::{Block, Opcode, Value};

pub struct Slice {
    /// The blocks that no branch of the rest comes before.
    pub blocks: FxHashSet<Block>,
    /// The counters, and the instructions and branches in those blocks that can run ahead.
    pub instructions: FxHashSet<Value>,
    /// An iteration that does not reach this block changes nothing but the counters.
    pub gate: Option<Block>,
}

impl Slice {
    pub fn of(graph: &Graph, counted: &CountedLoop, dependence: &Dependence) -> Self {
        let all = || counted.blocks.iter().flat_map(|block| block.instructions());
        let is_fixed = |it| graph.is_from_outside(counted.id, it);
        let with_effects: Vec<_> = all().filter(|&it| has_effect(it)).collect();
        let is_movable = |&it: &Value| match it.opcode() {
            _ if has_effect(it) || counted.carried.contains(&it) => false,
            _ if effects::is_computation(it) || it.is_terminator() => true,
            Some(Opcode::LLVMLoad) => {
                with_effects.iter().all(|&effect| dependence.may_pass(it, effect, &is_fixed))
            }
            opcode => opcode == Some(Opcode::LLVMPHI),
        };
        let mut slice = Self {
            blocks: counted.blocks.iter().copied().collect(),
            instructions: all().filter(is_movable).collect(),
            gate: None,
        };
        while slice.drop_dependants(counted, &is_fixed) {}
        slice.gate = counted.blocks.iter().rev().copied().find(|&block| {
            let is_own = graph.nodes[graph.node_of(block)].parent == Some(counted.id);
            is_own && slice.blocks.contains(&block) && is_gate(graph, counted, &with_effects, block)
        });
        slice
    }

    /// Says whether there were any. Only inner loops need a further round.
    fn drop_dependants(&mut self, counted: &CountedLoop, is_fixed: &dyn Fn(Value) -> bool) -> bool {
        let before = self.instructions.len() + self.blocks.len();
        for &block in &counted.blocks {
            let is_decided = |from: &Block| self.instructions.contains(&from.terminator());
            if block != counted.header && !block.predecessors().iter().all(is_decided) {
                self.blocks.remove(&block);
            }
            let counters = if block == counted.header { block.phis().count() } else { 0 };
            for instruction in block.instructions().skip(counters) {
                let is_ready = |it: Value| is_fixed(it) || self.instructions.contains(&it);
                if !self.blocks.contains(&block) || !instruction.operands().all(is_ready) {
                    self.instructions.remove(&instruction);
                }
            }
        }
        self.instructions.len() + self.blocks.len() < before
    }
}

fn is_gate(graph: &Graph, counted: &CountedLoop, with_effects: &[Value], gate: Block) -> bool {
    let is_behind = |block| graph.dominators(block).any(|it| it == graph.node_of(gate));
    // Follows the edges that go past the gate.
    let stays = |&carried: &Value| {
        let (mut pending, mut seen) = (vec![counted.next_of(carried)], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if value == carried || !seen.insert(value) {
                continue;
            }
            let merges = value.is(Opcode::LLVMPHI)
                && value.block() != counted.header
                && graph.contains(counted.id, value.block());
            if !merges {
                return false;
            }
            pending.extend(value.incoming().filter(|edge| !is_behind(edge.1)).map(|edge| edge.0));
        }
        true
    };
    !is_behind(counted.latch)
        && with_effects.iter().all(|it| is_behind(it.block()))
        && counted.carried.iter().all(stays)
}
