//! The CPU device.
//!
//! A [`stream`] prepares each [`op`] and has it run in order, by the waiting thread or by the [`pool`].
//! An op is a [`transfer`] or the launch of a [`kernel`], cut into units that threads can share.

mod arch;
mod capabilities;
mod device;
mod host;
mod kernel;
mod memory;
mod op;
mod pool;
mod stream;
mod sync;
mod topology;
mod transfer;

pub use arch::streaming;
pub use capabilities::capabilities;
pub use device::Cpu;

#[cfg(test)]
mod tests;
