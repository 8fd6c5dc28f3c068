//! One test, and what its copies are edited with.

use crate::language::{Block, Program, Type};
use crate::setup::Setup;

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub program: Program,
    pub setup: Setup,
    /// For each allocation, the type of its elements.
    pub elements: Vec<Type>,
}

/// The block and the position of the `n`th statement, counting from the kernel's end, and outer
/// statements before those in them. Uses then go before what they use.
pub fn nth_statement(case: &mut Case, mut n: usize) -> Option<(&mut Block, usize)> {
    let mut blocks: Vec<_> = case.program.functions.iter_mut().map(|it| &mut it.body).collect();
    while let Some(block) = blocks.pop() {
        if let Some(index) = block.len().checked_sub(n + 1) {
            return Some((block, index));
        }
        n -= block.len();
        blocks.extend(block.iter_mut().flat_map(|statement| statement.parts_mut().1));
    }
    None
}

pub fn edited(case: &Case, edit: impl FnOnce(&mut Case)) -> Case {
    let mut copy = case.clone();
    edit(&mut copy);
    copy
}
