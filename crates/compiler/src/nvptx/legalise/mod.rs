//! The passes without which a kernel would be wrong on the GPU, or could not be suspended.

pub mod address_spaces;
pub mod atomics;
pub mod constants;
pub mod context_switch;
pub mod copies;
pub mod entry;
pub mod inline_ptx;
pub mod null_pointers;
pub mod primitives;
pub mod prologue;
pub mod shared_memory;
pub mod thread;
pub mod wrapping_indices;
