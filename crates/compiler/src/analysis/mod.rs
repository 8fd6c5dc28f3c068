//! Facts about a function that hold on every device. An analysis changes no IR, and what it does
//! not understand counts against the fact that it is asked for. A result holds until the IR changes.
//!
//! | Module | The question that it answers |
//! |---|---|
//! | [`graph`] | Which loops are there, and which block dominates which? |
//! | [`conditions`] | Which comparisons hold after a branch? |
//! | [`induction`] | Which phis count a loop's iterations, and in which steps? |
//! | [`ranges`] | How small and how large can an integer be? It computes with [`interval`]s |
//! | [`trip_count`] | How often can a loop repeat? |
//! | [`roots`] | Which memory does a pointer point into? |
//! | [`effects`] | What does an instruction do besides computing a value? |
//! | [`liveness`] | Which values are still needed at a block? |
//! | [`waits`] | In which loops may a work-item wait for another? |
//! | [`uniformity`] | How do values and paths differ between work-items? |
//! | [`launch_block`] | Which loads read a launch's sizes and arguments? |
//! | [`local_memory`] | Where does each `local` variable lie? |
//!
//! `lower/describe.rs` prints their results for `ferrule compile --dump-after` and the file tests.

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
