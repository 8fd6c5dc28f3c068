//! The CPU device.

pub mod kernel;
