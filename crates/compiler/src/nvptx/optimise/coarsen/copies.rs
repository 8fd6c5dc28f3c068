//! Copies of a kernel's code, one for each group of a coarse block.

use rustc_hash::FxHashMap;

use crate::llvm::{Block, Builder, IntPredicate, Opcode, Value};

/// What one group has in place of the kernel's values.
#[derive(Default)]
pub struct Copies(FxHashMap<Value, Value>);

impl Copies {
    pub fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }

    pub fn set(&mut self, value: Value, copy: Value) {
        self.0.insert(value, copy);
    }

    /// Copies an instruction, unless it has been given a value.
    pub fn add(&mut self, builder: &Builder, instruction: Value) {
        if !self.0.contains_key(&instruction) {
            self.set(instruction, builder.copy(instruction, |operand| self.of(operand)));
        }
    }

    /// Copies the code from `cut` on, and leaves the builder behind it. `blocks` are in topological
    /// order, and lead only to each other and to `end`. Returns what the phis of `end` take from them.
    pub fn add_blocks(
        &mut self,
        builder: &Builder,
        cut: Value,
        blocks: &[Block],
        end: Option<Block>,
    ) -> Vec<Value> {
        let mut new = FxHashMap::from_iter([(blocks[0], builder.block())]);
        new.extend(blocks[1..].iter().map(|&block| (block, builder.new_block())));
        let after = builder.new_block();
        let join = |this: &Self, phi: Value| {
            let copy = builder.phi(phi.ty());
            for (value, from) in phi.incoming() {
                new.get(&from).inspect(|&&from| copy.add_incoming(this.of(value), from));
            }
            copy
        };
        for &block in blocks {
            builder.move_to_end(new[&block]);
            let is_before_cut = |other: &Value| block == blocks[0] && *other != cut;
            for instruction in block.instructions().skip_while(is_before_cut) {
                match instruction.opcode() {
                    Some(Opcode::LLVMPHI) => self.set(instruction, join(self, instruction)),
                    Some(Opcode::LLVMRet) => _ = builder.br(after),
                    _ => self.add(builder, instruction),
                }
            }
            for (edge, to) in (0..).zip(block.successors()) {
                new[&block].set_successor(edge, if Some(to) == end { after } else { new[&to] });
            }
        }
        builder.move_to_end(after);
        end.into_iter().flat_map(Block::phis).map(|phi| join(self, phi)).collect()
    }
}

/// Goes on if `condition` has this outcome in all groups, and else to `restart`.
pub fn expect(
    builder: &Builder,
    groups: &[Copies],
    condition: Value,
    outcome: bool,
    restart: Block,
) {
    let holds = |group: &Copies| {
        builder.icmp(IntPredicate::LLVMIntEQ, group.of(condition), Value::bool(outcome))
    };
    let all = groups.iter().fold(Value::bool(true), |all, group| builder.and(holds(group), all));
    let next = builder.new_block();
    builder.cond_br(all, next, restart);
    builder.move_to_end(next);
}
