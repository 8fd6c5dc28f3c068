//! The path through libcuda, which is loaded only when a GPU needs it.
//!
//! The modules are layers, and each imports only from those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | [`call`] | Turns libcuda's statuses into errors |
//! | [`context`] | Holds an open GPU, and makes it a thread's current one for a moment |
//! | [`queue`], [`memory`], [`program`], [`graph`] | Own libcuda's objects |
//! | [`clock`], [`transfer`] | Convert the GPU's times, and copy host memory on the caller's thread |
//! | [`batch`], [`beacon`] | Turn bursts of launches into graphs, and wait without asking libcuda |
//! | [`session`] | Owns all of those for the contexts of one process, and turns ops into work |
//! | [`timeline`], [`encoder`] | Give a stream's points to a queue, and tell when they are reached |
//! | [`device`], [`discover`] | Find the GPUs that libcuda can drive |
//!
//! NVIDIA's driver preempts between instructions, so kernels need no polls here.

#[macro_use]
mod call;

mod batch;
mod beacon;
mod clock;
mod context;
mod device;
pub mod discover;
mod encoder;
mod graph;
mod memory;
mod program;
mod queue;
mod session;
mod timeline;
mod transfer;
