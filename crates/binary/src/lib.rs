//! What the driver and its compiler agree on: programs, machine code and the kernel ABI.

pub mod abi;
pub mod code;
pub mod include;
pub mod language;
pub mod printf;
pub mod program;
