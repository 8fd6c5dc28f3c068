//! The passes that only make a kernel faster.

pub mod arguments;
pub mod byte_conversions;
pub mod coarsen;
pub mod divisions;
pub mod load_loops;
pub mod nan_tests;
pub mod remainders;
