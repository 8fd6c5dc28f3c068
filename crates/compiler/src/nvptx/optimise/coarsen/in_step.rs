//! A coarse block whose groups run in step. They share barriers, loops and all that is the same for
//! each, and each has its own local memory.
//!
//! ```text
//! s[lane] = a[id(g)];                  s0[lane] = a[id(g)];  s1[lane] = a[id(g + 1)];
//! barrier();                     =>    barrier();
//! if (lane < 8) s[lane] *= c[0];       if (lane < 8) x = c[0], s0[lane] *= x, s1[lane] *= x;
//! ```
//!
//! A value *varies* if it may differ between the groups. The blocks from a varying branch up to the first
//! that all its paths reach are a *detour*, which each group takes on its own.
//!
//! Needs: detours without loops and barriers. A kernel without barriers may also start with a guard.

use rustc_hash::{FxHashMap, FxHashSet};

use super::copies::{Copies, expect};
use super::{barriers, is_effect_free, is_global_load};
use crate::analysis::{Graph, effects};
use crate::library::primitive::BARRIER;
use crate::llvm::{Block, Builder, Module, Opcode, Value};
use crate::suspend::LOOP;

pub struct InStep {
    graph: Graph,
    varying: FxHashSet<Value>,
    /// By their first block, which holds the branch.
    detours: FxHashMap<Block, Detour>,
    /// The outcome of the entry's branch with which a thread has anything to do.
    guard: Option<bool>,
}

struct Detour {
    blocks: Vec<Block>,
    end: Block,
}

impl InStep {
    /// `ids` are the values that tell groups apart.
    pub fn plan(module: &Module, function: Value, ids: &[Value]) -> Option<Self> {
        let graph = Graph::new(function)?;
        // In a loop, a group could wait for a later one of its own block.
        if graph.has_loops() && function.instructions().into_iter().any(is_atomic) {
            return None;
        }
        let guard = guard(function.entry()).filter(|_| barriers(module).is_empty());
        let varying = ids.iter().copied().collect();
        let mut plan = Self { graph, varying, detours: FxHashMap::default(), guard };
        loop {
            let before = plan.varying.len();
            plan.spread()?;
            if plan.varying.len() == before {
                return Some(plan);
            }
        }
    }

    /// The length of the code for `groups`.
    pub fn length(&self, groups: u32, length_of: impl Fn(Value) -> usize) -> usize {
        let copies = |it: Value| if self.varying.contains(&it) { groups as usize } else { 1 };
        let instructions = self.graph.blocks.iter().flat_map(|block| block.instructions());
        instructions.map(|it| copies(it) * length_of(it)).sum()
    }

    /// Whether a loop loads what all groups need.
    pub fn shares_loads(&self) -> bool {
        let mut in_loops = self.graph.instructions_in_loops();
        in_loops.any(|it| is_global_load(it) && !self.varying.contains(&it))
    }

    /// One pass over the kernel. `None` if a varying branch starts no detour.
    fn spread(&mut self) -> Option<()> {
        self.detours.clear();
        let mut inside = FxHashSet::default();
        for (node, &block) in self.graph.blocks.iter().enumerate() {
            for instruction in block.instructions() {
                if inside.contains(&block)
                    || is_for_each_group(instruction)
                    || instruction.operands().any(|operand| self.varying.contains(&operand))
                {
                    self.varying.insert(instruction);
                }
            }
            let is_guard = node == 0 && self.guard.is_some();
            if self.varying.contains(&block.terminator()) && !inside.contains(&block) && !is_guard {
                let detour = detour(&self.graph, block)?;
                inside.extend(detour.blocks[1..].iter().copied());
                self.varying.extend(detour.end.phis());
                self.detours.insert(block, detour);
            }
        }
        Some(())
    }

    pub fn build(&self, builder: &Builder, groups: &mut [Copies], restart: Block) {
        let inside: FxHashSet<_> = self.detours.values().flat_map(|it| &it.blocks[1..]).collect();
        let common: Vec<_> = self.graph.blocks.iter().filter(|it| !inside.contains(it)).collect();
        let mut new = FxHashMap::from_iter([(*common[0], builder.block())]);
        new.extend(common[1..].iter().map(|&&block| (block, builder.new_block())));
        let after = builder.new_block();
        // For each edge: its copy's start, and what each group's phis at its end take from it.
        let mut edges = Vec::new();
        for &&block in &common {
            builder.move_to_end(new[&block]);
            let last = block.terminator();
            for instruction in block.instructions().filter(|&it| it != last) {
                self.add(builder, groups, instruction);
            }
            if let Some(Detour { blocks, end }) = self.detours.get(&block) {
                let take = |group: &mut Copies| group.add_blocks(builder, last, blocks, Some(*end));
                let taken: Vec<_> = groups.iter_mut().map(take).collect();
                builder.br(new[end]);
                edges.push((builder.block(), *end, taken));
                continue;
            }
            let mut targets: Vec<_> = block.successors().collect();
            if let Some(outcome) = self.guard.filter(|_| block == *common[0]) {
                expect(builder, groups, last.condition().expect("a guard"), outcome, restart);
                targets.remove(usize::from(outcome));
                builder.br(after);
            } else if last.is(Opcode::LLVMRet) {
                builder.br(after);
            } else {
                groups[0].add(builder, last);
            }
            for (edge, to) in (0..).zip(targets) {
                builder.block().set_successor(edge, new[&to]);
                let value =
                    |phi: Value| phi.incoming().find(|it| it.1 == block).expect("an edge").0;
                let take = |group: &Copies| to.phis().map(|phi| group.of(value(phi))).collect();
                edges.push((builder.block(), to, groups.iter().map(take).collect()));
            }
        }
        for (from, to, taken) in edges {
            for (index, phi) in to.phis().enumerate() {
                let copies = if self.varying.contains(&phi) { groups.len() } else { 1 };
                (0..copies).for_each(|at| groups[at].of(phi).add_incoming(taken[at][index], from));
            }
        }
        builder.move_to_end(after);
    }

    fn add(&self, builder: &Builder, groups: &mut [Copies], instruction: Value) {
        for index in 0..groups.len() {
            if index > 0 && !self.varying.contains(&instruction) {
                let shared = groups[0].of(instruction);
                groups[index].set(instruction, shared);
            } else if instruction.is(Opcode::LLVMPHI) {
                groups[index].set(instruction, builder.phi(instruction.ty()));
            } else {
                groups[index].add(builder, instruction);
            }
        }
    }
}

fn is_atomic(instruction: Value) -> bool {
    effects::address(instruction).is_some() && effects::is_per_item(instruction)
}

/// Whether groups that have the same operands must still each run the instruction.
fn is_for_each_group(instruction: Value) -> bool {
    let is_shared = instruction.is(Opcode::LLVMPHI)
        || instruction.is_terminator()
        || instruction.is_call_to(&[BARRIER, LOOP])
        || effects::is_computation(instruction)
        || instruction.is(Opcode::LLVMCall) && is_effect_free(instruction);
    !is_shared
}

/// If the entry has no effect, and one of its two ways returns at once: the outcome that takes the other.
fn guard(entry: Block) -> Option<bool> {
    let last = entry.terminator();
    let returns = |block: Block| block.instructions().all(|it| it.is(Opcode::LLVMRet));
    let is_free = entry.instructions().all(|it| it == last || is_effect_free(it));
    let [yes, no] = entry.successors().map(returns).collect::<Vec<_>>()[..] else { return None };
    (is_free && last.is(Opcode::LLVMBr) && yes != no).then_some(no)
}

fn detour(graph: &Graph, start: Block) -> Option<Detour> {
    let (mut blocks, mut ahead) =
        (Vec::new(), std::collections::BTreeSet::from([graph.node_of(start)]));
    while blocks.is_empty() || ahead.len() > 1 {
        let node = ahead.pop_first()?;
        let block = graph.blocks[node];
        let has_other_entry = || block.predecessors().iter().any(|from| !blocks.contains(from));
        let waits = || block.instructions().any(|it| it.is_call_to(&[BARRIER]));
        if block != start && (has_other_entry() || waits())
            || block.terminator().is(Opcode::LLVMRet)
            || graph.successors(node).any(|next| next <= node)
        {
            return None;
        }
        ahead.extend(graph.successors(node));
        blocks.push(block);
    }
    Some(Detour { blocks, end: graph.blocks[ahead.pop_first()?] })
}
