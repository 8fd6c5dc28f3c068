//! Runs PTX, so that the compiler's output and the driver can be tested together.
//!
//! The mock's assembler, `testdata/assembler.rs`, passes the text on as machine code. Threads run one
//! by one, in a random order and for random lengths. They meet only where PTX says that they do, so
//! code that counts on a warp staying together goes wrong here. A deadlock is a panic.

mod arithmetic;
mod grid;
mod parse;
mod thread;

pub use grid::{Grid, Pace, Resources};
pub use parse::Program;

/// How the text of a program starts.
pub const START: &[u8] = b"//";
