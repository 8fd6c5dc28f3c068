//! The NVIDIA device. There are two paths to a GPU, and [`discover`] chooses one for each.
//!
//! | Module | Job |
//! |---|---|
//! | [`common`] | Heaps, staging, launch planning and the order of queues, for both paths |
//! | [`direct`] | Drives Hopper through the kernel module, with its own command buffers |
//! | [`cuda`] | Drives any GPU since Turing through libcuda |

mod capabilities;
mod common;
mod cuda;
mod direct;
mod discover;

pub use capabilities::capabilities;
pub use discover::{Policy, Refusal, Route, Survey, devices, survey};
