//! The NVIDIA Hopper device.
//!
//! A [`stream`] passes [`work`] that the GPU can do alone to the [`scheduler`], which encodes it on a
//! [`channel`]. Copies that involve ordinary host memory are [`transfer`]s, which a thread performs.
//!
//! The GPU never holds more than a fraction of a second of work. The [`journal`] notices a launch that
//! has stopped at the end of its time, and [`rounds`] run the rest of it.

mod backlog;
mod capabilities;
mod channel;
mod clock;
mod copies;
mod device;
mod discover;
mod group_size;
mod health;
mod journal;
mod kernel;
mod launch;
mod memory;
mod movers;
mod recording;
mod ring;
mod rounds;
mod scheduler;
mod session;
mod stream;
mod timeline;
mod transfer;
mod unforked;
mod visible;
mod work;

pub use capabilities::capabilities;
pub use discover::{Policy, Refusal, Survey, devices, survey};

use ferrule_runtime::{Error, error};

/// For `map_err`.
fn from_module(cause: ferrule_kmd::nvidia::Error) -> Error {
    error!(CL_OUT_OF_RESOURCES, "{cause}")
}
