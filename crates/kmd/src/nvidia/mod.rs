//! The NVIDIA kernel module: its resource manager (RM) and its unified-memory driver (UVM).
//!
//! Only the calls that [`abi::calls`] lists can be issued. Every object is freed on drop, and keeps
//! its parent alive.

pub mod abi;
mod channel;
mod client;
mod error;
mod gpu;
mod interrupt;
mod memory;
mod space;

pub use channel::{Channel, ChannelGroup, Doorbell, Engine, Fault, RingLayout};
pub use client::{Client, Release};
pub use error::{Error, Result};
pub use gpu::{CopyEngines, Description, Gpu};
pub use interrupt::Interrupt;
pub use memory::{HUGE_PAGE, Memory, PAGE};
pub use space::{AddressSpace, Binding};
