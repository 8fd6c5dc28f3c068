//! The CPU device.

mod arch;
mod capabilities;
mod device;
mod host;
mod kernel;
mod memory;
mod pool;
mod step;
mod stream;
mod sync;
mod transfer;

pub use arch::streaming;
pub use capabilities::capabilities;
pub use device::Cpu;

#[cfg(test)]
mod tests;
