//! The operating system and the NVIDIA kernel module behind typed calls.

mod clock;
mod linux;
mod os;

pub use clock::{Clock, LinuxClock};
pub use linux::Linux;
pub use nix::errno::Errno;
pub use os::{Backing, DrmNode, Fd, Os};
