//! Folds a select into the masked load that feeds it.
//!
//! ```text
//! select(m, masked.load(p, m, 0), x)    =>    masked.load(p, m, x)
//! ```
//!
//! LLVM 22's `instcombine` would move the load to the select, even past a store. This leaves it where
//! it is, and so needs `x` to be ready there.
//!
//! Needs no analysis. Linear in the function.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use crate::llvm::{Opcode, Value};

pub fn fold_into_loads(function: Value) {
    for block in function.blocks() {
        let positions =
            LazyCell::new(|| block.instructions().zip(0..).collect::<FxHashMap<_, u32>>());
        for choice in block.instructions().filter(|it| it.is(Opcode::LLVMSelect)) {
            let [mask, load, other] = [0, 1, 2].map(|index| choice.operand(index));
            // A value from another block has no position here, which sorts first.
            if load.intrinsic().as_deref() == Some("masked.load")
                && load.operand(1) == mask
                && load.users() == [choice]
                && positions.get(&other) < positions.get(&load)
            {
                load.set_operand(2, other);
                choice.replace(load);
            }
        }
    }
}
