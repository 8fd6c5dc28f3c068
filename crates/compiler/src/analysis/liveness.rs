//! Finds the values that are *live* at a block: some path from its start uses them before it computes
//! them again. They are what must be kept when a work-item stops there.
//!
//! ```text
//! a: x = load p; y = x + 1
//! b: store y, q                 =>     at b: y and q, but not x
//! ```
//!
//! A phi uses its operand at the end of the block that the operand comes from.
//!
//! Needs: nothing. Cost: for each value, the blocks in which it is live.

use rustc_hash::{FxHashMap, FxHashSet};

use super::predecessor_map;
use crate::llvm::{Block, Opcode, Value};

/// For each of `starts`, those of `values` that are live at its start. Walks back from each use to the
/// definition.
pub fn live_values(function: Value, values: &[Value], starts: &[Block]) -> Vec<Vec<Value>> {
    let predecessors = predecessor_map(function);
    let place_of: FxHashMap<Block, usize> = starts.iter().copied().zip(0..).collect();
    let mut live = vec![Vec::new(); starts.len()];
    for &value in values {
        let home = if value.is_param() { function.entry() } else { value.block() };
        let mut pending = Vec::new();
        for user in value.users() {
            match user.is(Opcode::LLVMPHI) {
                true => pending
                    .extend(user.incoming().filter(|edge| edge.0 == value).map(|edge| edge.1)),
                false => pending.push(user.block()),
            }
        }
        let mut seen = FxHashSet::default();
        while let Some(block) = pending.pop() {
            if block != home && seen.insert(block) {
                if let Some(&place) = place_of.get(&block) {
                    live[place].push(value);
                }
                pending.extend(predecessors.get(&block).into_iter().flatten());
            }
        }
    }
    live
}
