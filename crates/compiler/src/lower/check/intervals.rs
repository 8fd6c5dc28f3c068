//! Groups the instructions that may run with no barrier between them.
//!
//! ```text
//! for (...) { load tile; barrier(); use tile; barrier(); }    =>    two intervals
//! ```
//!
//! Needs no analysis. Nearly linear in the function.

use rustc_hash::FxHashMap;

use crate::llvm::Value;

/// The number of each instruction's interval.
pub fn find(function: Value, is_barrier: impl Fn(Value) -> bool) -> FxHashMap<Value, usize> {
    let (mut runs, mut count) = (FxHashMap::default(), 0);
    for block in function.blocks() {
        for instruction in block.instructions() {
            runs.insert(instruction, count);
            count += usize::from(is_barrier(instruction) || instruction.is_terminator());
        }
    }
    let mut leaders: Vec<_> = (0..count).collect();
    for block in function.blocks() {
        for next in block.successors().filter_map(|it| it.instructions().next()) {
            let [from, to] = [block.terminator(), next].map(|it| leader(&mut leaders, runs[&it]));
            leaders[from.max(to)] = from.min(to);
        }
    }
    runs.values_mut().for_each(|run| *run = leader(&mut leaders, *run));
    runs
}

fn leader(leaders: &mut [usize], mut run: usize) -> usize {
    while leaders[run] != run {
        leaders[run] = leaders[leaders[run]];
        run = leaders[run];
    }
    run
}
