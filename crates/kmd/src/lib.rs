//! The operating system and the NVIDIA kernel module behind typed calls.

mod clock;
mod linux;
pub mod nvidia;
mod os;
mod uninherited;

pub use clock::{Clock, LinuxClock};
pub use linux::Linux;
pub use memmap2::MmapRaw;
pub use nix::errno::Errno;
pub use os::{DrmNode, Fd, Os};
