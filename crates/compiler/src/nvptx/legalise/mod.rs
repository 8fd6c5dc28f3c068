//! The passes without which a kernel would be wrong on the GPU, or could not be suspended.

pub mod admission;
pub mod atomics;
pub mod constants;
pub mod copies;
pub mod entry;
pub mod inline_ptx;
pub mod primitives;
pub mod shared;
pub mod slots;
pub mod spaces;
pub mod thread;
