//! All that depends on the host's architecture. Each architecture's module has the same items:
//!
//! | Item | Job |
//! |---|---|
//! | `Processor` | The names that the device reports |
//! | `call_groups` | Calls a kernel on a given stack, in the floating-point state that OpenCL requires |
//! | `streaming` | Copies that bypass the caches |

#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
pub use self::x86_64::*;
