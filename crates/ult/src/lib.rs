//! Mock OS, clock and GPU, and the API tests that run on them.

mod clock;
mod os;

pub use clock::MockClock;
pub use os::MockOs;
