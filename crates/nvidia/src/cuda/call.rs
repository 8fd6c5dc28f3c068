//! Calls into libcuda.

use std::ffi::CStr;
use std::fmt;

use cudarc::driver::sys::{self, CUresult};
use ferrule_runtime::{Error, error};

use crate::common::heap::AllocationError;

/// Calls a function, and gives a [`Status`].
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::call::check(
            stringify!($function),
            cudarc::driver::sys::$function($($argument),*),
        )
    };
}

/// Like [`cuda!`], for a function that returns a plain value through its first parameter.
macro_rules! cuda_value {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut value = std::mem::zeroed();
        cuda!($function(&raw mut value, $($argument),*)).map(|()| value)
    }};
}

pub type Status<T = ()> = Result<T, Failure>;

#[derive(Clone, Copy)]
pub struct Failure {
    function: &'static str,
    status: CUresult,
}

#[inline]
pub fn check(function: &'static str, status: CUresult) -> Status {
    let failure = Failure { function, status };
    if failure.is(CUresult::CUDA_SUCCESS) { Ok(()) } else { Err(failure) }
}

impl Failure {
    pub const FORKED: Self =
        Self { function: "a forked child's call", status: CUresult::CUDA_ERROR_NOT_INITIALIZED };

    #[inline]
    pub fn is(&self, status: CUresult) -> bool {
        self.status as u32 == status as u32
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut text = std::ptr::null();
        // SAFETY: libcuda gives a static string, or null for a status that it does not know.
        let text = unsafe {
            sys::cuGetErrorString(self.status, &raw mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        let (function, number) = (self.function, self.status as u32);
        write!(out, "{function} failed in libcuda: {} (status {number})", text.to_string_lossy())
    }
}

impl AllocationError for Failure {
    fn is_out_of_memory(&self) -> bool {
        self.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        error!(CL_OUT_OF_RESOURCES, "{failure}")
    }
}

/// One of libcuda's handles.
pub struct Handle<T>(pub *mut T);

// SAFETY: a handle only names an object, and libcuda takes it from any thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: likewise. The owners of graphs, which are the exception, lock them.
unsafe impl<T> Sync for Handle<T> {}
