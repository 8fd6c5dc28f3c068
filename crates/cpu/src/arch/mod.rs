//! All that depends on the host's architecture. Each architecture's module has the same items:
//!
//! | Item | Job |
//! |---|---|
//! | `describe_processor` | The names that the device reports |
//! | `call_groups` | Calls a kernel on a given stack, in the floating-point state that OpenCL requires |
//! | `publish_code` | Makes code that has just been written visible to instruction fetches |
//! | `streaming` | Copies that bypass the caches |

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod processor;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
pub use self::aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use self::x86_64::*;
