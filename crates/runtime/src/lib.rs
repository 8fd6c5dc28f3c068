//! OpenCL's objects and rules, scheduling, and the Device trait.

pub mod callback;
pub mod cl;
pub mod compiler;
pub mod context;
pub mod device;
mod error;
pub mod kernel;
pub mod memory;
pub mod object;
pub mod platform;
pub mod printf;
pub mod program;
pub mod sampler;
pub mod settings;
pub mod sync;
pub mod trace;
pub mod variants;

pub use error::{Error, Result};
