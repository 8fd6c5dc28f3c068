//! Mock OS, clock and GPU, and the API tests that run on them.

mod clock;
mod os;
pub mod rig;

pub use clock::MockClock;
pub use ferrule::api;
pub use os::MockOs;
