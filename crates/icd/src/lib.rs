//! The installable client driver: OpenCL's C entry points.
//!
//! Each entry point decodes its arguments, calls the runtime and encodes the result. All are
//! `unsafe` for one reason: their arguments must be as the OpenCL specification requires. Null
//! pointers and live handles of the wrong type are refused.

#![allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]

#[macro_use]
mod entry;

mod absent;
mod buffer;
mod build;
mod command_buffer;
mod commands;
mod context;
mod decode;
mod device;
mod device_info;
mod dispatch;
mod enqueue;
mod event;
mod handle;
mod image;
mod info;
mod kernel;
mod kernel_info;
mod launch;
mod pipe;
mod platform;
mod program;
mod queue;
mod record;
mod sampler;
mod semaphore;
mod slots;
mod startup;
mod svm;
mod transfer;
mod usm;

pub use startup::OwnPlatform;

/// Lists the modules that hold one `entry!` each.
macro_rules! entry_modules {
    ($($module:ident),*) => {
        const ENTRIES: &[&[entry::Entry]] = &[$($module::ENTRIES),*];

        /// Every entry point, with OpenCL's constants, for callers that link the driver directly.
        pub mod api {
            pub use ferrule_runtime::cl::*;
            $(pub use crate::$module::*;)*
        }
    };
}

entry_modules!(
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
    pipe,
    platform,
    program,
    queue,
    record,
    sampler,
    semaphore,
    svm,
    transfer,
    usm
);
