//! Emits the second versions, without masks, that the plan has chosen for steps with all lanes on.

use super::{Mask, Widener};
use crate::analysis::NodeId;
use crate::llvm::{Block, IntPredicate, Opcode, Value, negate};

impl Widener<'_> {
    /// Whether all lanes may be on here. A part runs by itself only where its step has few lanes on.
    pub(super) fn may_be_full(&self) -> bool {
        !self.has_lanes_off && self.step == self.plan.step
    }

    /// Emits a node for the lanes in `parts`. `masked` emits it for any mask.
    pub(super) fn emit_versions(
        &mut self,
        node: NodeId,
        parts: &[Value],
        masked: impl FnOnce(&mut Self),
    ) {
        if !self.may_be_full() || !self.plan.versions.guarded.contains(&node) {
            return masked(self);
        }
        let builder = self.builder;
        let [full, partial, after] = [(); 3].map(|()| builder.new_block());
        builder.cond_br(self.all(parts.iter().copied()), full, partial);
        builder.move_to_end(full);
        self.emit_node(node, &Mask::ALL);
        builder.br(after);

        builder.move_to_end(partial);
        self.has_lanes_off = true;
        masked(self);
        self.has_lanes_off = false;
        builder.br(after);
        builder.move_to_end(after);
    }

    /// Runs the loop with this header while all lanes do. Then goes on to `masked`, or to `after` if
    /// none is left.
    pub(super) fn emit_full_iterations(&mut self, header: NodeId, masked: Block, after: Block) {
        let builder = self.builder;
        let [test, full, rest] = [(); 3].map(|()| builder.new_block());
        builder.cond_br(self.all(self.load_mask(header)), full, masked);
        builder.move_to_end(full);
        self.clear_mask(header);
        self.control.full_iterations.insert(header, full);
        self.emit_node(header, &Mask::ALL);
        self.control.full_iterations.remove(&header);
        builder.br(test);

        builder.move_to_end(test);
        builder.cond_br(self.all(self.load_mask(header)), full, rest);
        builder.move_to_end(rest);
        builder.cond_br(self.any(self.load_mask(header)), masked, after);
    }

    /// At the latch of a loop that runs without masks, repeats it at once if all lanes are sure to. No
    /// lane is then anywhere else in the loop, and none of its values leaves it.
    pub(super) fn repeat_if_all_do(&self, latch: NodeId, condition: Value, successors: &[NodeId]) {
        let repeats = |(edge, to)| Some((edge, to, *self.control.full_iterations.get(&to)?));
        let Some((edge, header, top)) = successors.iter().copied().enumerate().find_map(repeats)
        else {
            return;
        };
        let is_branch = self.plan.graph.blocks[latch].terminator().is(Opcode::LLVMBr);
        if self.mask.parts.is_some() || !is_branch {
            return;
        }
        let Some(all_repeat) = self.holds_at_both_ends(condition, edge == 0) else { return };
        let [again, otherwise] = [(); 2].map(|()| self.builder.new_block());
        self.builder.likely_br(all_repeat, again, otherwise);
        self.builder.move_to_end(again);
        self.set_phis(latch, header, &Mask::ALL);
        self.builder.br(top);
        self.builder.move_to_end(otherwise);
    }

    /// A scalar test that passes only if a comparison of a strided value with a uniform one is `wanted`
    /// in all lanes. An ordering that holds at both ends of a row holds between, unless the row wraps.
    fn holds_at_both_ends(&self, test: Value, wanted: bool) -> Option<Value> {
        use IntPredicate::*;
        let builder = self.builder;
        let sides = test.is(Opcode::LLVMICmp).then(|| [test.operand(0), test.operand(1)])?;
        let (ty, strides) = (sides[0].ty(), [self.stride(sides[0])?, self.stride(sides[1])?]);
        let predicate = if wanted { test.int_predicate() } else { negate(test.int_predicate()) };
        let in_order = match predicate {
            LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE => LLVMIntSLE,
            LLVMIntULT | LLVMIntULE | LLVMIntUGT | LLVMIntUGE => LLVMIntULE,
            LLVMIntEQ | LLVMIntNE => return None,
        };
        let moving = strides
            .iter()
            .position(|&stride| stride != 0)
            .filter(|&side| strides[1 - side] == 0)?;
        let span = strides[moving].checked_mul(i64::from(self.step.columns()) - 1)?;
        if !ty.is_int() || ty.bits() > 64 || span.unsigned_abs() >> (ty.bits() - 1) != 0 {
            return None;
        }
        let row_holds = |row: usize| {
            let first = sides.map(|side| self.scalar(side, row));
            let mut last = first;
            last[moving] = builder.add(first[moving], ty.const_int(span));
            let [low, high] = if span > 0 { [first, last] } else { [last, first] };
            let [at_low, at_high] =
                [low, high].map(|[left, right]| builder.icmp(predicate, left, right));
            // Of the two ends, only the one that is nearer the limit can fail.
            let fails_high = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntULT | LLVMIntULE)
                == (moving == 0);
            let has_no_wrap = builder.icmp(in_order, low[moving], high[moving]);
            builder.and(has_no_wrap, if fails_high { at_high } else { at_low })
        };
        self.each_row(test).map(row_holds).reduce(|a, b| builder.and(a, b))
    }
}
