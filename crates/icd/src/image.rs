//! Creating and describing images.

use std::ffi::c_void;
use std::ptr::null;

use ferrule_runtime::cl::*;
use ferrule_runtime::context::Context;
use ferrule_runtime::memory::{ImageRequest, Memory, supported_formats};
use ferrule_runtime::{Error, Result, bail, ensure};

use crate::decode::{OutList, property_list};
use crate::handle::{borrow, borrow_optional, publish};
use crate::info::Reply;

entry!(
    unsafe fn clCreateImage(
        context: cl_context,
        flags: u64,
        format: *const cl_image_format,
        description: *const cl_image_desc,
        host: *mut c_void,
    ) -> Result<cl_mem> {
        // SAFETY: the application's promises are passed on.
        unsafe { create(context, null(), flags, format, description, host) }
    }

    unsafe fn clCreateImageWithProperties(
        context: cl_context,
        properties: *const u64,
        flags: u64,
        format: *const cl_image_format,
        description: *const cl_image_desc,
        host: *mut c_void,
    ) -> Result<cl_mem> {
        // SAFETY: the application's promises are passed on.
        unsafe { create(context, properties, flags, format, description, host) }
    }

    unsafe fn clCreateImage2D(
        context: cl_context,
        flags: u64,
        format: *const cl_image_format,
        image_width: usize,
        image_height: usize,
        image_row_pitch: usize,
        host: *mut c_void,
    ) -> Result<cl_mem> {
        let description = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width,
            image_height,
            image_row_pitch,
            ..Default::default()
        };
        // SAFETY: the application's promises are passed on.
        unsafe { create(context, null(), flags, format, &description, host) }.map_err(as_size_error)
    }

    unsafe fn clCreateImage3D(
        context: cl_context,
        flags: u64,
        format: *const cl_image_format,
        image_width: usize,
        image_height: usize,
        image_depth: usize,
        image_row_pitch: usize,
        image_slice_pitch: usize,
        host: *mut c_void,
    ) -> Result<cl_mem> {
        let description = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE3D,
            image_width,
            image_height,
            // This older function refuses a depth of 1.
            image_depth: if image_depth > 1 { image_depth } else { 0 },
            image_row_pitch,
            image_slice_pitch,
            ..Default::default()
        };
        // SAFETY: the application's promises are passed on.
        unsafe { create(context, null(), flags, format, &description, host) }.map_err(as_size_error)
    }

    unsafe fn clGetSupportedImageFormats(
        context: cl_context,
        flags: u64,
        image_type: u32,
        room: u32,
        formats: *mut cl_image_format,
        count: *mut u32,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (context, out) =
            unsafe { (borrow::<Context>(context)?, OutList::new(room, formats, count)) };
        ensure!(room > 0 || formats.is_null(), CL_INVALID_VALUE, "the list has no room");
        out.fill(supported_formats(&context, flags, image_type)?.into_iter(), |format| format);
        Ok(())
    }

    unsafe fn clGetImageInfo(
        memory: cl_mem,
        query: u32,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the handle is null or live, and the outputs are null or writable.
        let (memory, reply) = unsafe { (borrow::<Memory>(memory)?, Reply::new(room, value, size)) };
        let image = memory.check_image()?;
        match query {
            CL_IMAGE_FORMAT => reply.value::<cl_image_format>(image.format),
            CL_IMAGE_ELEMENT_SIZE => reply.value::<usize>(image.pixel_size),
            CL_IMAGE_ROW_PITCH => reply.value::<usize>(image.row_pitch),
            CL_IMAGE_SLICE_PITCH => reply.value::<usize>(image.slice_pitch),
            CL_IMAGE_WIDTH => reply.value::<usize>(image.width()),
            CL_IMAGE_HEIGHT => reply.value::<usize>(image.height().unwrap_or(0)),
            CL_IMAGE_DEPTH => reply.value::<usize>(image.depth().unwrap_or(0)),
            CL_IMAGE_ARRAY_SIZE => reply.value::<usize>(image.layers().unwrap_or(0)),
            CL_IMAGE_BUFFER => reply.optional_handle(memory.parent.as_deref()),
            CL_IMAGE_NUM_MIP_LEVELS => reply.value::<u32>(image.mip_levels),
            CL_IMAGE_NUM_SAMPLES => reply.value::<u32>(0),
            _ => reply.unknown(query),
        }
    }
);

unsafe fn create(
    context: cl_context,
    properties: *const u64,
    flags: u64,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
) -> Result<cl_mem> {
    // SAFETY: the caller passes a null or live handle, and null or valid pointers.
    let (context, properties, format, description) = unsafe {
        (
            borrow::<Context>(context)?,
            property_list(properties),
            format.as_ref(),
            description.as_ref(),
        )
    };
    ensure!(properties.len() <= 1, CL_INVALID_PROPERTY, "images have no properties");
    let Some(&format) = format else {
        bail!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null")
    };
    let Some(&description) = description else { bail!(CL_INVALID_IMAGE_DESCRIPTOR, "it is null") };
    // SAFETY: the handle is null or live.
    let Ok(parent) = (unsafe { borrow_optional::<Memory>(description.mem_object) }) else {
        bail!(CL_INVALID_IMAGE_DESCRIPTOR, "its mem_object is not a memory object")
    };
    let (properties, parent) = (properties.to_vec(), parent.as_deref().cloned());
    let request = ImageRequest { properties, flags, format, description, parent, host };
    // SAFETY: the caller passes a host pointer that suits the image.
    unsafe { Memory::new_image(&context, request) }.map(publish)
}

/// OpenCL 1.0's functions have no descriptor to blame for a bad pitch.
fn as_size_error(error: Error) -> Error {
    error.recoded(CL_INVALID_IMAGE_DESCRIPTOR, CL_INVALID_IMAGE_SIZE)
}
