//! The passes that only make a kernel faster.

pub mod additions;
mod addresses;
pub mod arguments;
pub mod bulk_accesses;
pub mod byte_conversions;
pub mod coarsen;
pub mod divisions;
pub mod load_loops;
pub mod logic;
pub mod nan_tests;
pub mod remainders;
pub mod roots;
pub mod row_walks;
pub mod shared_loads;
