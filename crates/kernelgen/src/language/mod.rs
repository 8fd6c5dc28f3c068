//! The part of OpenCL C in which kernels are generated.

mod build;
mod operators;
pub mod print;
mod scalar;
mod tree;
mod types;

pub use operators::*;
pub use scalar::Scalar;
pub use tree::*;
pub use types::*;
