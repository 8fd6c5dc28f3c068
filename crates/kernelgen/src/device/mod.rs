//! Runs cases on a driver, in child processes, so that a crash or a hang is only a finding.

mod abilities;
mod execute;
mod memory;
mod protocol;
mod worker;

pub use abilities::Abilities;
pub use execute::serve;
pub use protocol::Snapshots;
pub use worker::{Target, Worker};
