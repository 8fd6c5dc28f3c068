//! Emits the code that runs regions.

pub mod group_loops;
pub mod widen;
