//! Facts about a function that hold on every device. An analysis changes no IR, and what it does
//! not understand counts against the fact that it is asked for.

pub mod effects;
mod graph;
pub mod launch_block;
mod liveness;
pub mod local_memory;
mod roots;
pub mod uniformity;
pub mod waits;

pub use graph::{Graph, NodeId, back_edge_targets, predecessor_map, reverse_postorder};
pub use liveness::live_values;
pub use roots::{Root, Roots, base_of, derivation, source_of};
