//! Facts about a function that hold on every device. An analysis changes no IR, and what it does
//! not understand counts against the fact that it is asked for.

pub mod effects;
mod graph;
mod liveness;
mod roots;
pub mod uniformity;
pub mod waits;

pub use graph::{Graph, NodeId, reverse_postorder};
pub use liveness::live_values;
pub use roots::{Root, Roots, block_offset};
