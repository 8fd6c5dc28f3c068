//! Calls into the ICD loader.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, ensure};
use libloading::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_SUCCESS, cl_int};

struct Loaded(cl_icd_dispatch);

// SAFETY: the table holds only addresses of functions, which OpenCL makes thread-safe.
unsafe impl Send for Loaded {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loaded {}

fn load() -> Result<Loaded, libloading::Error> {
    const NAME: &str = "libOpenCL.so.1";
    // SAFETY: the loader's initialisers ask nothing of the caller.
    let open = |path: &Path| unsafe { Library::new(path) };
    // In a conda environment, the only one may lie beside the folder of Ferrule's programs.
    let beside = || {
        let path = std::env::current_exe()
            .ok()?
            .parent()
            .filter(|it| it.ends_with("lib/ferrule"))?
            .with_file_name(NAME);
        open(&path).ok()
    };
    let library = Box::leak(Box::new(open(NAME.as_ref()).or_else(|error| beside().ok_or(error))?));
    // SAFETY: every field is a nullable pointer.
    let mut table: cl_icd_dispatch = unsafe { std::mem::zeroed() };
    macro_rules! resolve {
        ($($name:ident)*) => {$(
            // SAFETY: the field has the type that the specification gives the function of its name.
            table.$name = unsafe { library.get(stringify!($name).as_bytes()) }.map(|f| *f).ok();
        )*};
    }
    resolve! {
        clGetPlatformIDs clGetDeviceIDs clGetDeviceInfo
        clGetExtensionFunctionAddressForPlatform clCreateContext clReleaseContext
        clCreateCommandQueue clReleaseCommandQueue clFlush clFinish
        clCreateBuffer clCreateImage clCreateBufferWithProperties clGetMemObjectInfo
        clRetainMemObject clReleaseMemObject clSVMAlloc clSVMFree
        clCreateProgramWithSource clCreateProgramWithIL clCreateProgramWithBinary clBuildProgram
        clGetProgramInfo clGetProgramBuildInfo clReleaseProgram
        clCreateKernel clSetKernelArg clSetKernelArgSVMPointer clSetKernelExecInfo
        clReleaseKernel
        clEnqueueNDRangeKernel clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer
        clEnqueueFillBuffer clEnqueueMapBuffer clEnqueueUnmapMemObject
        clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
        clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage clEnqueueFillImage
        clEnqueueSVMMap clEnqueueSVMUnmap clEnqueueSVMMemcpy
        clWaitForEvents clReleaseEvent
    }
    Ok(Loaded(table))
}

/// The loader's entry points. It is opened on first use.
pub fn functions() -> Result<&'static cl_icd_dispatch> {
    static LOADED: OnceLock<Result<Loaded, libloading::Error>> = OnceLock::new();
    match LOADED.get_or_init(load) {
        Ok(loaded) => Ok(&loaded.0),
        Err(error) => Err(anyhow!("no ICD loader ({error}); Debian's is ocl-icd-libopencl1")),
    }
}

pub fn check(function: &str, status: cl_int) -> Result<()> {
    ensure!(status == CL_SUCCESS, "{function} failed with error {status}");
    Ok(())
}

/// One of the loader's functions, as a `Result`.
#[macro_export]
macro_rules! function {
    ($name:ident) => {
        $crate::loader::functions().and_then(|table| {
            table.$name.ok_or_else(|| anyhow::anyhow!("no {} in the loader", stringify!($name)))
        })
    };
}

/// Calls a function that returns a status.
#[macro_export]
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::function!($name)
            .and_then(|function| $crate::loader::check(stringify!($name), function($($argument),*)))
    };
}

/// Calls a function whose last parameter, left out here, receives the status.
#[macro_export]
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::function!($name).and_then(|function| {
            let mut status = 0;
            let object = function($($argument,)* &mut status);
            $crate::loader::check(stringify!($name), status).map(|()| object)
        })
    };
}

/// A device's function `$name`, whose nullable pointer has the type `$type`. Returns if it has none.
#[macro_export]
macro_rules! extension {
    ($device:expr, $name:ident: $type:ty) => {
        std::mem::transmute::<*mut std::ffi::c_void, $type>($device.extension(stringify!($name))?)
            .ok_or_else(|| anyhow::anyhow!("the driver has no {}", stringify!($name)))?
    };
}

/// Reads a value of unknown size, given the last three parameters of its `clGet*Info` call.
pub(crate) fn query(get: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<Vec<u8>> {
    let mut size = 0;
    get(0, null_mut(), &mut size)?;
    let mut bytes = vec![0; size];
    get(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(bytes)
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}

/// Declares a handle that is released when dropped.
macro_rules! owned_handle {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $release:ident) => {
        $(#[$doc])*
        $visibility struct $name(pub(crate) *mut std::ffi::c_void);

        impl $name {
            pub fn raw(&self) -> *mut std::ffi::c_void {
                self.0
            }
        }

        // SAFETY: OpenCL objects belong to no thread.
        unsafe impl Send for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this value owns one reference. There is nobody to tell of a failure.
                let _ = unsafe { $crate::call!($release(self.0)) };
            }
        }
    };
}
pub(crate) use owned_handle;
