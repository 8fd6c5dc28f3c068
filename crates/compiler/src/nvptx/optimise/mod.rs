//! The passes that only make a kernel faster.

pub mod arguments;
pub mod coarsen;
pub mod conversions;
pub mod divisions;
pub mod remainders;
pub mod strides;
