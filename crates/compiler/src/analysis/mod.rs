//! Facts about a function that hold on every device. An analysis changes no IR, and what it does
//! not understand counts against the fact that it is asked for.

pub mod conditions;
pub mod effects;
mod graph;
pub mod induction;
mod interval;
pub mod launch_block;
mod liveness;
pub mod local_memory;
pub mod ranges;
mod roots;
#[cfg(test)]
mod tests;
mod trip_count;
pub mod uniformity;
pub mod waits;

pub use graph::{
    Graph, NodeId, acyclic_order, back_edge_targets, predecessor_map, reverse_postorder,
};
pub use interval::Interval;
pub use liveness::live_values;
pub use roots::{Root, Roots, base_of, derivation, source_of};
pub use trip_count::max_trip_count;
