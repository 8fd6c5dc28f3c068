//! The application's side of OpenCL, for the `ferrule` command and the benchmark.
//!
//! Everything goes through the system's ICD loader, so it works with any driver. A launch runs
//! whatever code the caller built: the kernel's memory accesses are the caller's to get right.

mod buffer;
mod device;
mod driver;
mod emulation;
pub mod loader;
mod program;
mod queue;
mod scratch;

pub use buffer::{Buffer, Plain};
pub use device::{Context, Device, Kind};
pub use driver::Driver;
pub use emulation::this_executable;
pub use opencl_sys as sys;
pub use program::{Argument, Kernel, Local, Program};
pub use queue::{Event, Queue};
pub use scratch::in_scratch_folder;
