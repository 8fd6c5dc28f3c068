//! Finds miscompiles: generates a kernel from a seed, interprets it, runs it on a driver, compares
//! the two, and reduces what fails. Nothing here shares code with the compiler.

mod campaign;
mod case;
mod describe;
mod device;
mod generate;
mod language;
mod oracle;
mod plant;
mod reduce;
mod setup;
mod verdict;

pub use campaign::{Options, run};
pub use device::serve;
