//! The installable client driver: OpenCL's C entry points.
//!
//! Each entry point decodes its arguments, calls the runtime and encodes the result. All are
//! `unsafe` for one reason: their arguments must be as the OpenCL specification requires. Null
//! pointers and live handles of the wrong type are refused.

#![allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]

#[macro_use]
mod entry;

mod commands;
mod decode;
mod device_info;
mod dispatch;
mod enqueue;
mod handle;
mod info;
mod slots;
mod startup;

pub use startup::OwnPlatform;

/// Declares the modules that hold one `entry!` each.
macro_rules! entry_modules {
    ($($module:ident,)*) => {
        $(mod $module;)*

        const ENTRIES: &[&[entry::Entry]] = &[$($module::ENTRIES),*];

        /// Every entry point, with OpenCL's constants, for callers that link the driver directly.
        pub mod api {
            pub use ferrule_runtime::cl::*;
            $(pub use crate::$module::*;)*
        }
    };
}

entry_modules! {
    absent,
    buffer,
    build,
    command_buffer,
    context,
    device,
    event,
    image,
    kernel,
    kernel_info,
    launch,
    platform,
    program,
    queue,
    record,
    sampler,
    svm,
    transfer,
    usm,
}
