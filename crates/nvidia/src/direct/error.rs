//! The kernel module's errors, as the runtime reports them.

use ferrule_runtime::{Error, error};

pub fn from_module(cause: ferrule_kmd::nvidia::Error) -> Error {
    error!(CL_OUT_OF_RESOURCES, "{cause}")
}
