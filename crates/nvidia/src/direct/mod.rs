//! The direct path, which drives a GPU through the kernel module with its own command buffers.
//!
//! The modules are layers, and each imports only from those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | [`memory`] | Pools video memory and pinned host memory |
//! | [`connection`] | Holds an open GPU: its memory, clocks, semaphores and health |
//! | [`channel`] | Encodes commands, and hands them to the GPU |
//! | [`transfer`] | Copies between ordinary host memory and the GPU, on the caller's thread |
//! | [`work`] | Loads code, and describes what the GPU can do alone |
//! | [`scheduler`] | Puts that work on the compute channels |
//! | [`session`] | Owns all of those for the contexts of one process, and turns ops into work |
//! | [`stream`] | Keeps a queue's order, and resumes launches that were suspended |
//! | [`device`], [`discover`] | Find the GPUs that it can drive |
//!
//! The GPU never holds more than a fraction of a second of work, so that it is soon idle when the
//! process ends.

mod channel;
mod connection;
mod device;
pub mod discover;
mod error;
mod memory;
mod scheduler;
mod session;
mod stream;
mod transfer;
mod visible;
mod watcher;
mod work;
