//! The passes between the emitted loops and LLVM's code generator, and the linker after it.

pub mod attributes;
pub mod debug_info;
pub mod link;
pub mod long_blocks;
pub mod ordering;
pub mod primitives;
pub mod reassociate;
pub mod selects;
pub mod symbols;
pub mod wide_masks;
