//! Gives a visible bound to the short loops that unrolling leaves.
//!
//! They count from 0 until they *equal* a remainder such as `n & 7`, which is known not to be 0. Ending
//! them once the counter is no longer *below* it changes nothing, and needs no such knowledge.

use crate::llvm::{Block, Builder, IntPredicate::*, Opcode, Value};

pub fn bound(function: Value) {
    for test in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMICmp)) {
        let predicate = match test.int_predicate() {
            LLVMIntNE => LLVMIntULT,
            LLVMIntEQ => LLVMIntUGE,
            _ => continue,
        };
        if ends_remainder_loop(test).is_some() {
            test.replace(Builder::before(test).icmp(predicate, test.operand(0), test.operand(1)));
        }
    }
}

fn ends_remainder_loop(test: Value) -> Option<()> {
    let (next, limit) = (test.operand(0), test.operand(1));
    (next.is(Opcode::LLVMAdd) && next.operand(1).as_int() == Some(1) && limit.is(Opcode::LLVMAnd))
        .then_some(())?;
    let counter = Some(next.operand(0)).filter(|it| it.is(Opcode::LLVMPHI))?;
    let mut edges: Vec<_> = counter.incoming().collect();
    edges.sort_by_key(|edge| edge.0 == next);
    let [(start, before), (stepped, latch)] = edges[..] else { return None };
    let (header, branch) = (counter.block(), latch.terminator());
    let goes_on_unless_equal =
        branch.condition() == Some(test) && if_unequal(branch) == Some(header);
    let is_counted =
        start.is_zero() && stepped == next && goes_on_unless_equal && test.users() == [branch];

    // The limit is tested on the only way into the loop, so it is also fixed within the loop.
    let is_zero_test = |it: &Value| {
        it.is(Opcode::LLVMICmp)
            && matches!(it.int_predicate(), LLVMIntEQ | LLVMIntNE)
            && it.operand(1).is_zero()
    };
    let rules_out_zero = |check: Value| {
        check.users().into_iter().any(|user| match user.intrinsic().as_deref() {
            Some("assume") => user.block() == before && check.int_predicate() == LLVMIntNE,
            _ if user.block() == before => if_unequal(user) == Some(header),
            _ => {
                if_unequal(user) == Some(before)
                    && before.predecessors().into_iter().eq([user.block()])
            }
        })
    };
    (is_counted && limit.users().into_iter().filter(is_zero_test).any(rules_out_zero)).then_some(())
}

/// Where a branch on a test for equality goes if, and only if, the operands differ.
fn if_unequal(branch: Value) -> Option<Block> {
    let test = branch.condition().filter(|_| branch.is(Opcode::LLVMBr))?;
    let targets: Vec<_> = branch.block().successors().collect();
    (targets[0] != targets[1]).then(|| targets[usize::from(test.int_predicate() == LLVMIntEQ)])
}
