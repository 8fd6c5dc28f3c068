//! Finds the short loops that wait for one load in each round, such as those that step through a
//! buffer by the size of the range. LLVM leaves them rolled, because counting their rounds takes a
//! division. Unrolled, they have several loads in flight.

use rustc_hash::FxHashMap;

use super::coarsen::is_global_load;
use crate::llvm::{Block, Opcode, Value};

const ROUNDS: u32 = 4;
const MOST_INSTRUCTIONS: usize = 48;
const MOST_LOADS: usize = 3;

/// Returns whether `loop-unroll` has something to do.
pub fn request_unrolling(function: Value) -> bool {
    let blocks: Vec<Block> = function.blocks().collect();
    let places: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let mut found = false;
    for (place, latch) in blocks.iter().enumerate() {
        let head = latch.successors().map(|to| places[&to]).find(|&to| to <= place);
        let Some(head) = head else { continue };
        let body = blocks[head..=place].iter().flat_map(|block| block.instructions());
        let body: Vec<_> = body.take(MOST_INSTRUCTIONS + 1).collect();
        let loads = body.iter().filter(|&&instruction| is_global_load(instruction)).count();
        // Loops that were unrolled, or that the program has a wish for, carry a note.
        let is_settled =
            body.iter().any(|branch| branch.metadata("llvm.loop").is_some_and(mentions_unrolling));
        if body.len() <= MOST_INSTRUCTIONS
            && (1..=MOST_LOADS).contains(&loads)
            && !is_settled
            && steps_evenly(blocks[head], *latch)
        {
            latch.terminator().request_unrolling(Some(ROUNDS));
            found = true;
        }
    }
    found
}

fn mentions_unrolling(note: Value) -> bool {
    let mut names = note.operands().skip(1).filter_map(|hint| hint.operands().next());
    names.any(|name| name.metadata_text().starts_with("llvm.loop.unroll"))
}

/// Whether the loop ends by a comparison of a counter that rises by a constant.
fn steps_evenly(head: Block, latch: Block) -> bool {
    let Some(test) = latch.terminator().condition().filter(|test| test.is(Opcode::LLVMICmp)) else {
        return false;
    };
    head.phis().any(|counter| {
        counter.incoming().any(|(next, from)| {
            from == latch
                && next.is(Opcode::LLVMAdd)
                && next.operand(0) == counter
                && next.operand(1).is_constant()
                && [counter, next].contains(&test.operand(0))
        })
    })
}
