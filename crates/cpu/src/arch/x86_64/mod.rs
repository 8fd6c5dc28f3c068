//! x86-64.

mod call;
mod processor;
pub mod streaming;

pub use self::call::call_groups;
pub use self::processor::Processor;
