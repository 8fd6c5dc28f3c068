//! A coarse block that issues the first loads of all its groups together, then runs the rest of each
//! group in turn.
//!
//! ```text
//! x = a[id(g)];               x0 = a[id(g)];  x1 = a[id(g + 1)];
//! b[id(g)] = f(x);      =>    b[id(g)] = f(x0);  b[id(g + 1)] = f(x1);
//! ```
//!
//! The *lead-in* is the likely path from the entry to the last load before any effect. A thread that
//! would leave it has changed nothing yet, so it starts again with the original code.
//!
//! Needs: a kernel without loops, whose barriers every thread reaches.

use rustc_hash::FxHashSet;

use super::copies::{Copies, expect};
use super::{barriers, is_effect_free, is_global_load, separate_groups};
use crate::analysis::{acyclic_order, local_memory, reverse_postorder};
use crate::llvm::{Block, Builder, Module, Opcode, Value};

enum Step {
    Copy(Value),
    /// A phi, and the value that it takes on this path.
    Choose(Value, Value),
    /// A condition, and the value that it must have.
    Expect(Value, bool),
}

pub struct InTurn {
    lead_in: Vec<Step>,
    cut: Value,
    rest: Vec<Block>,
}

impl InTurn {
    pub fn plan(module: &Module, function: Value) -> Option<Self> {
        let (entry, barriers) = (function.entry(), barriers(module));
        let mut rest = acyclic_order(entry)?;
        let (lead_in, cut) = lead_in(entry);
        // A thread that skips a barrier would meet those of its next group.
        let is_unavoidable = |barrier: &Value| {
            let others = reverse_postorder(entry, |block| block != barrier.block());
            barrier.block() == entry
                || !others.iter().any(|block| block.terminator().is(Opcode::LLVMRet))
        };
        let suits = match barriers[..] {
            // One group would overwrite the local memory of the one before.
            [] => !local_memory::is_used(module),
            _ => !lead_in.is_empty() && barriers.iter().all(is_unavoidable),
        };
        let later: FxHashSet<_> = reverse_postorder(cut.block(), |_| true).into_iter().collect();
        rest.retain(|block| later.contains(block));
        suits.then_some(Self { lead_in, cut, rest })
    }

    pub fn build(&self, module: &Module, builder: &Builder, groups: &mut [Copies], restart: Block) {
        for step in &self.lead_in {
            match *step {
                Step::Copy(it) => groups.iter_mut().for_each(|group| group.add(builder, it)),
                Step::Choose(phi, value) => {
                    groups.iter_mut().for_each(|group| group.set(phi, group.of(value)));
                }
                Step::Expect(test, outcome) => expect(builder, groups, test, outcome, restart),
            }
        }
        for (index, group) in groups.iter_mut().enumerate() {
            if index > 0 {
                separate_groups(module, builder);
            }
            group.add_blocks(builder, self.cut, &self.rest, None);
        }
    }
}

/// The lead-in, and the instruction after it.
fn lead_in(entry: Block) -> (Vec<Step>, Value) {
    let loads_from = |block: Block| {
        let instructions =
            reverse_postorder(block, |_| true).into_iter().flat_map(Block::instructions);
        instructions.filter(|&instruction| is_global_load(instruction)).count()
    };
    let first_of = |block: Block| block.instructions().next().expect("a block has a terminator");
    let (mut steps, mut from_memory) = (Vec::new(), FxHashSet::default());
    let (mut instruction, mut previous) = (first_of(entry), entry);
    let mut end = (0, instruction);
    loop {
        if instruction.is(Opcode::LLVMBr) {
            let targets: Vec<_> = instruction.block().successors().collect();
            let mut taken = targets[0];
            // The side with more loads is taken for the likely one, unless data decides.
            if let Some(condition) = instruction.condition() {
                let (yes, no) = (loads_from(targets[0]), loads_from(targets[1]));
                if yes == no || from_memory.contains(&condition) {
                    break;
                }
                steps.push(Step::Expect(condition, yes > no));
                taken = targets[usize::from(yes < no)];
            }
            (previous, instruction) = (instruction.block(), first_of(taken));
            continue;
        }
        if !is_effect_free(instruction) {
            break;
        }
        let chosen = instruction
            .is(Opcode::LLVMPHI)
            .then(|| instruction.incoming().find(|edge| edge.1 == previous));
        steps.push(
            chosen
                .flatten()
                .map_or(Step::Copy(instruction), |edge| Step::Choose(instruction, edge.0)),
        );
        if is_global_load(instruction)
            || instruction.operands().any(|operand| from_memory.contains(&operand))
        {
            from_memory.insert(instruction);
        }
        let next = instruction.next().expect("a terminator follows");
        if is_global_load(instruction) {
            end = (steps.len(), next);
        }
        instruction = next;
    }
    steps.truncate(end.0);
    (steps, end.1)
}
