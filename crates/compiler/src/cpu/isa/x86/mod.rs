//! x86-64.

pub mod convert;
pub mod estimate;
