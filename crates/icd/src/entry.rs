//! The boundary between C and Rust.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ferrule_runtime::cl::CL_SUCCESS;
use ferrule_runtime::{Result, check, error};

/// An entry point's name and address.
pub type Entry = (&'static str, *const c_void);

/// Defines a module's entry points, with the C ABI, the panic guard and their dispatch slots.
///
/// | Declared result | C function |
/// |---|---|
/// | `Result<()>` | returns the error code |
/// | `Result<T>` | returns the pointer `T` or null, and has one more parameter, `errcode_ret` |
/// | `Option<T>` | returns `T`, or its default on an error; the body still gives a `Result<T>` |
macro_rules! entry {
    ($(
        $(#[$attribute:meta])*
        unsafe fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $form:ident<$value:tt>
        $body:block
    )*) => {
        $(entry! { @one $form $value $(#[$attribute])* $name($($parameter: $type),*) $body })*

        pub(crate) const ENTRIES: &[$crate::entry::Entry] =
            &[$((stringify!($name), $name as *const ::std::ffi::c_void)),*];
    };
    (@one Result () $(#[$attribute:meta])* $name:ident($($list:tt)*) $body:block) => {
        $(#[$attribute])*
        pub unsafe extern "C" fn $name($($list)*) -> i32 {
            $crate::entry::code(&$crate::entry::guard::<()>(stringify!($name), || $body))
        }
    };
    (@one Result $value:tt $(#[$attribute:meta])* $name:ident($($list:tt)*) $body:block) => {
        $(#[$attribute])*
        pub unsafe extern "C" fn $name($($list)*, errcode_ret: *mut i32) -> $value {
            let result = $crate::entry::guard::<$value>(stringify!($name), || $body);
            // SAFETY: `errcode_ret` is null or writable.
            unsafe { $crate::decode::Out::new(errcode_ret) }.fill($crate::entry::code(&result));
            result.unwrap_or_default()
        }
    };
    (@one Option $value:tt $(#[$attribute:meta])* $name:ident($($list:tt)*) $body:block) => {
        $(#[$attribute])*
        #[allow(clippy::unused_unit)]
        pub unsafe extern "C" fn $name($($list)*) -> $value {
            $crate::entry::guard::<$value>(stringify!($name), || $body).unwrap_or_default()
        }
    };
}

/// An untyped pointer, as one token for [`entry!`].
pub type Pointer = *mut c_void;

#[inline]
pub fn guard<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _span = ferrule_runtime::trace::span("api", name);
    let result = catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(error!(CL_OUT_OF_RESOURCES, "the driver has an internal fault")));
    ferrule_runtime::process::catch_up();
    result.inspect_err(|error| log_refusal(name, error))
}

#[cold]
fn log_refusal(name: &str, error: &ferrule_runtime::Error) {
    tracing::warn!("{name}: {error}");
    if check::is_on() {
        check::refusal(name, error);
    }
}

pub fn code<T>(result: &Result<T>) -> i32 {
    result.as_ref().map_or_else(ferrule_runtime::Error::code, |_| CL_SUCCESS)
}
