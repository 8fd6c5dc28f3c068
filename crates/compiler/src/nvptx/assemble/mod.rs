//! From the code generator's PTX to machine code.

pub mod assembler;
pub mod cubin;
pub mod cycles;
pub mod narrow_stores;
pub mod short_pairs;
pub mod votes;
