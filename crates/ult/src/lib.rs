//! Mock OS, clock and GPU, and the API tests that run on them.

pub mod bursts;
mod clock;
pub mod gpu;
mod halves;
pub mod long_kernels;
mod os;
pub mod process;
pub mod replay;
pub mod reshaped_kernels;
pub mod rig;
pub mod shared_loads;
pub mod small_reads;
pub mod traffic;
pub mod waiting;

pub use clock::MockClock;
pub use ferrule::api;
pub use halves::nearest_half;
pub use os::MockOs;
