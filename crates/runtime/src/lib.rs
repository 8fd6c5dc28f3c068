//! OpenCL's objects and rules, scheduling, and the Device trait.

pub mod background;
pub mod callback;
pub mod check;
pub mod cl;
pub mod command;
pub mod compiler;
pub mod context;
pub mod device;
pub mod device_enqueue;
pub mod dump;
mod error;
pub mod event;
pub mod executable;
pub mod kernel;
pub mod library;
pub mod memory;
pub mod object;
pub mod pixel;
pub mod platform;
pub mod printf;
pub mod process;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod semaphore;
pub mod settings;
pub mod sync;
pub mod trace;
pub mod variants;
pub mod version;

pub use error::{Error, Result};
