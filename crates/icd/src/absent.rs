//! Entry points of features that no device has, with the errors that the specification gives.

use std::ffi::c_void;

use ferrule_runtime::cl::*;
use ferrule_runtime::{Result, bail};

use crate::entry::Pointer;

entry!(
    unsafe fn clCreateFromGLBuffer(
        _context: cl_context,
        _flags: u64,
        _name: u32,
    ) -> Result<cl_mem> {
        no_sharing()
    }

    unsafe fn clCreateFromGLTexture(
        _context: cl_context,
        _flags: u64,
        _target: u32,
        _level: i32,
        _name: u32,
    ) -> Result<cl_mem> {
        no_sharing()
    }

    unsafe fn clCreateEventFromGLsyncKHR(_context: cl_context, _sync: Pointer) -> Result<cl_event> {
        no_sharing()
    }

    unsafe fn clCreateFromEGLImageKHR(
        _context: cl_context,
        _display: Pointer,
        _image: Pointer,
        _flags: u64,
        _properties: Pointer,
    ) -> Result<cl_mem> {
        no_sharing()
    }

    unsafe fn clCreateEventFromEGLSyncKHR(
        _context: cl_context,
        _sync: Pointer,
        _display: Pointer,
    ) -> Result<cl_event> {
        no_sharing()
    }

    unsafe fn clGetGLObjectInfo(_memory: cl_mem, _kind: *mut u32, _name: *mut u32) -> Result<()> {
        bail!(CL_INVALID_GL_OBJECT, "no object is shared with OpenGL")
    }

    unsafe fn clGetGLTextureInfo(
        _memory: cl_mem,
        _query: u32,
        _room: usize,
        _value: *mut c_void,
        _size: *mut usize,
    ) -> Result<()> {
        bail!(CL_INVALID_GL_OBJECT, "no object is shared with OpenGL")
    }
);

fn no_sharing<T>() -> Result<T> {
    bail!(CL_INVALID_CONTEXT, "no context shares objects with a graphics API")
}
