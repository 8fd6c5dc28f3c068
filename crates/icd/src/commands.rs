//! Decodes the commands that both queues and command buffers take.
//!
//! In every function, handles are null or live and pointers are null or as the specification says.

use std::ffi::c_void;
use std::sync::Arc;

use ferrule_runtime::cl::*;
use ferrule_runtime::command::{Command, NdRange, Window};
use ferrule_runtime::memory::{Layout, Memory};
use ferrule_runtime::pixel;
use ferrule_runtime::queue::Queue;
use ferrule_runtime::{Result, ensure, error};

use crate::decode::{bytes, triple};
use crate::handle::borrow;

/// One side of a `*Rect` call: the origin, the row pitch and the slice pitch.
#[derive(Clone, Copy)]
pub struct Rect(pub *const usize, pub usize, pub usize);

impl Rect {
    pub unsafe fn layout(self, region: *const usize) -> Result<Layout> {
        // SAFETY: see the module.
        unsafe { Layout::rect(triple(self.0)?, triple(region)?, self.1, self.2) }
    }
}

/// The mip level that an origin names, and the origin within that level.
pub unsafe fn image_origin(image: &Memory, origin: *const usize) -> Result<(usize, [usize; 3])> {
    let axis = image.check_image()?.level_axis();
    // SAFETY: see the module. An origin has a fourth value where the level needs one.
    unsafe {
        let mut within = triple(origin)?;
        axis.and_then(|axis| within.get_mut(axis)).map(std::mem::take);
        Ok((axis.map_or(0, |axis| *origin.add(axis)), within))
    }
}

pub unsafe fn image_window(
    image: &Arc<Memory>,
    origin: *const usize,
    region: *const usize,
) -> Result<Window<'_>> {
    // SAFETY: see the module.
    let ((level, origin), region) = unsafe { (image_origin(image, origin)?, triple(region)?) };
    Window::image(image, level, origin, region)
}

pub unsafe fn copy_buffer(
    queue: &Queue,
    (source, from): (cl_mem, usize),
    (target, to): (cl_mem, usize),
    size: usize,
) -> Result<Command> {
    // SAFETY: see the module.
    let (source, target) = unsafe { (borrow::<Memory>(source)?, borrow::<Memory>(target)?) };
    let (from, to) = (Window::buffer(&source, from, size)?, Window::buffer(&target, to, size)?);
    Command::copy(queue, CL_COMMAND_COPY_BUFFER, from, to)
}

pub unsafe fn copy_buffer_rect(
    queue: &Queue,
    (source, from): (cl_mem, Rect),
    (target, to): (cl_mem, Rect),
    region: *const usize,
) -> Result<Command> {
    let same_buffer = source == target;
    // SAFETY: see the module.
    let (source, target, from, to) = unsafe {
        (
            borrow::<Memory>(source)?,
            borrow::<Memory>(target)?,
            from.layout(region)?,
            to.layout(region)?,
        )
    };
    let pitch_shared = from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch;
    ensure!(!same_buffer || pitch_shared, CL_INVALID_VALUE, "one buffer is given two layouts");
    let (from, to) = (Window::buffer_rect(&source, from)?, Window::buffer_rect(&target, to)?);
    Command::copy(queue, CL_COMMAND_COPY_BUFFER_RECT, from, to)
}

pub unsafe fn copy_image(
    queue: &Queue,
    (source, from): (cl_mem, *const usize),
    (target, to): (cl_mem, *const usize),
    region: *const usize,
) -> Result<Command> {
    // SAFETY: see the module.
    let (source, target) = unsafe { (borrow::<Memory>(source)?, borrow::<Memory>(target)?) };
    let same_format = source.check_image()?.format == target.check_image()?.format;
    ensure!(same_format, CL_IMAGE_FORMAT_MISMATCH, "the images differ in format");
    // SAFETY: see the module.
    let (from, to) =
        unsafe { (image_window(&source, from, region)?, image_window(&target, to, region)?) };
    Command::copy(queue, CL_COMMAND_COPY_IMAGE, from, to)
}

/// `kind` gives the direction.
pub unsafe fn copy_image_and_buffer(
    queue: &Queue,
    kind: u32,
    (image, origin): (cl_mem, *const usize),
    (buffer, offset): (cl_mem, usize),
    region: *const usize,
) -> Result<Command> {
    // SAFETY: see the module.
    let (image, buffer) = unsafe { (borrow::<Memory>(image)?, borrow::<Memory>(buffer)?) };
    let on_itself = image.check_image()?.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER
        && image.parent.as_ref().is_some_and(|parent| Arc::ptr_eq(parent, &buffer));
    ensure!(!on_itself, CL_INVALID_MEM_OBJECT, "the image was made from this buffer");
    // SAFETY: see the module.
    let pixels = unsafe { image_window(&image, origin, region) }?;
    let packed =
        Window::buffer_rect(&buffer, Layout::pitched(pixels.extent(), 0, 0)?.shifted(offset))?;
    match kind {
        CL_COMMAND_COPY_IMAGE_TO_BUFFER => Command::copy(queue, kind, pixels, packed),
        _ => Command::copy(queue, kind, packed, pixels),
    }
}

unsafe fn pattern_bytes<'a>((pattern, size): (*const c_void, usize)) -> Result<&'a [u8]> {
    ensure!(size <= 128, CL_INVALID_VALUE, "a pattern has at most 128 bytes");
    // SAFETY: see the module.
    unsafe { bytes(pattern, size) }.ok_or_else(|| error!(CL_INVALID_VALUE, "the pattern is null"))
}

pub unsafe fn fill_buffer(
    queue: &Queue,
    (buffer, offset): (cl_mem, usize),
    pattern: (*const c_void, usize),
    size: usize,
) -> Result<Command> {
    // SAFETY: see the module.
    let (buffer, pattern) = unsafe { (borrow::<Memory>(buffer)?, pattern_bytes(pattern)?) };
    Command::fill(queue, CL_COMMAND_FILL_BUFFER, Window::buffer(&buffer, offset, size)?, pattern)
}

pub unsafe fn fill_pointer(
    queue: &Queue,
    kind: u32,
    pointer: *mut c_void,
    pattern: (*const c_void, usize),
    size: usize,
) -> Result<Command> {
    // SAFETY: see the module.
    let (pattern, window) =
        unsafe { (pattern_bytes(pattern)?, Window::host(pointer, Layout::linear(0, size))?) };
    Command::fill(queue, kind, window, pattern)
}

pub unsafe fn fill_image(
    queue: &Queue,
    (image, origin): (cl_mem, *const usize),
    color: *const c_void,
    region: *const usize,
) -> Result<Command> {
    // SAFETY: see the module.
    let image = unsafe { borrow::<Memory>(image) }?;
    let format = image.check_image()?.format;
    ensure!(!color.is_null(), CL_INVALID_VALUE, "the colour is null");
    // SAFETY: a colour has each component that the format stores.
    let pixel = pixel::encode_color(format, |index| unsafe {
        color.cast::<u32>().add(index).read_unaligned()
    });
    // SAFETY: see the module.
    let pixels = unsafe { image_window(&image, origin, region) }?;
    Command::fill(queue, CL_COMMAND_FILL_IMAGE, pixels, &pixel)
}

/// A null global size makes the range empty.
#[inline]
pub unsafe fn range(
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
) -> Result<NdRange> {
    ensure!(
        (1..=3).contains(&dimensions),
        CL_INVALID_WORK_DIMENSION,
        "a range has 1 to 3 dimensions"
    );
    // SAFETY: see the module.
    unsafe {
        Ok(NdRange {
            dimensions,
            offset: sizes(dimensions, offset, 0).unwrap_or_default(),
            global: sizes(dimensions, global, 1).unwrap_or_default(),
            local: sizes(dimensions, local, 1),
        })
    }
}

/// One value for each dimension, and `rest` for the others.
#[inline]
pub unsafe fn sizes(dimensions: u32, values: *const usize, rest: u64) -> Option<[u64; 3]> {
    let value = |axis| match axis < dimensions as usize {
        // SAFETY: see the module.
        true => unsafe { *values.add(axis) as u64 },
        false => rest,
    };
    (!values.is_null()).then(|| std::array::from_fn(value))
}
