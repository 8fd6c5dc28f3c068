//! Programs, kernels and their arguments.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result, bail};
use opencl_sys::*;

use crate::loader::{owned_handle, query, text};
use crate::{Buffer, Context, Plain, call, create};

owned_handle!(
    /// A built program.
    pub Program,
    clReleaseProgram
);
owned_handle!(pub Kernel, clReleaseKernel);

impl Context {
    pub fn build(&self, source: &str, options: &str) -> Result<Program> {
        let (mut start, length) = (source.as_ptr().cast(), source.len());
        // SAFETY: one string of `length` bytes is passed.
        let raw =
            unsafe { create!(clCreateProgramWithSource(self.raw(), 1, &raw mut start, &length)) }?;
        self.finish_build(Program(raw), options)
    }

    pub fn build_spirv(&self, module: &[u8], options: &str) -> Result<Program> {
        // SAFETY: the pointer and length are those of one slice.
        let raw = unsafe {
            create!(clCreateProgramWithIL(self.raw(), module.as_ptr().cast(), module.len()))
        }?;
        self.finish_build(Program(raw), options)
    }

    pub fn build_binary(&self, binary: &[u8]) -> Result<Program> {
        let (device, mut start, length) = (self.device.raw(), binary.as_ptr(), binary.len());
        // SAFETY: one binary of `length` bytes is passed, for one device.
        let raw = unsafe {
            create!(clCreateProgramWithBinary(
                self.raw(),
                1,
                &device,
                &length,
                &raw mut start,
                null_mut()
            ))
        }?;
        self.finish_build(Program(raw), "")
    }

    fn finish_build(&self, program: Program, options: &str) -> Result<Program> {
        let (device, options) = (self.device.raw(), CString::new(options)?);
        // SAFETY: the handles are live and the options terminated.
        let built = unsafe {
            call!(clBuildProgram(program.0, 1, &device, options.as_ptr(), None, null_mut()))
        };
        if let Err(error) = built {
            // SAFETY: `query` provides room for `size` bytes.
            let log = query(|size, to, needed| unsafe {
                call!(clGetProgramBuildInfo(
                    program.0,
                    device,
                    CL_PROGRAM_BUILD_LOG,
                    size,
                    to,
                    needed
                ))
            })?;
            bail!("{error}: {}", text(&log));
        }
        Ok(program)
    }
}

impl Program {
    pub fn kernel(&self, name: &str, arguments: &[&dyn Argument]) -> Result<Kernel> {
        let terminated = CString::new(name)?;
        // SAFETY: the program is live and the name terminated.
        let kernel = Kernel(unsafe { create!(clCreateKernel(self.0, terminated.as_ptr())) }?);
        kernel.set_all(arguments).with_context(|| format!("kernel {name}"))?;
        Ok(kernel)
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        let (mut size, word) = (0usize, size_of::<usize>());
        // SAFETY: the program has one device, so each query takes an array of one element.
        unsafe {
            call!(clGetProgramInfo(
                self.0,
                CL_PROGRAM_BINARY_SIZES,
                word,
                (&raw mut size).cast(),
                null_mut()
            ))?;
            let mut binary = vec![0u8; size];
            let mut start = binary.as_mut_ptr();
            call!(clGetProgramInfo(
                self.0,
                CL_PROGRAM_BINARIES,
                word,
                (&raw mut start).cast(),
                null_mut()
            ))?;
            Ok(binary)
        }
    }
}

impl Kernel {
    pub fn set(&self, index: u32, argument: &dyn Argument) -> Result<()> {
        argument.pass(self, index)
    }

    pub fn set_all(&self, arguments: &[&dyn Argument]) -> Result<()> {
        (0..).zip(arguments).try_for_each(|(index, argument)| argument.pass(self, index))
    }

    /// # Safety
    /// `value` is null or spans `size` bytes.
    unsafe fn set_raw(&self, index: u32, size: usize, value: *const c_void) -> Result<()> {
        // SAFETY: the caller vouches for the value.
        unsafe { call!(clSetKernelArg(self.0, index, size, value)) }
    }
}

pub trait Argument {
    fn pass(&self, kernel: &Kernel, index: u32) -> Result<()>;
}

impl<T: Plain> Argument for T {
    fn pass(&self, kernel: &Kernel, index: u32) -> Result<()> {
        // SAFETY: the size is that of the value.
        unsafe { kernel.set_raw(index, size_of::<T>(), (&raw const *self).cast()) }
    }
}

impl<T: Plain> Argument for Buffer<T> {
    fn pass(&self, kernel: &Kernel, index: u32) -> Result<()> {
        (self.raw() as usize).pass(kernel, index)
    }
}

/// A `local` argument of this many bytes.
pub struct Local(pub usize);

impl Argument for Local {
    fn pass(&self, kernel: &Kernel, index: u32) -> Result<()> {
        // SAFETY: local arguments have no value.
        unsafe { kernel.set_raw(index, self.0, null()) }
    }
}
