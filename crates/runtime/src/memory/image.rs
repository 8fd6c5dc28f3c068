//! Images, which lie in linear memory.

use std::collections::HashSet;
use std::ffi::c_void;
use std::sync::Arc;

use ferrule_binary::abi::ImageDescriptor;
use ferrule_binary::program::ImageType;

use super::{Form, Layout, Memory, Store, flags};
use crate::cl::*;
use crate::context::Context;
use crate::device::Capabilities;
use crate::platform::LogicalDevice;
use crate::{Result, bail, ensure, error, pixel};

/// The most pixels along a side.
pub mod limits {
    pub const SIDE_2D: usize = 32768;
    pub const SIDE_3D: usize = 4096;
    pub const ARRAY: usize = 2048;
    pub const BUFFER: usize = 1 << 27;
}

#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// A `cl_mem_object_type`.
    pub kind: u32,
    pub format: cl_image_format,
    pub pixel_size: usize,
    /// Pixels along the three axes of an origin, where layers follow the image's own dimensions.
    sides: [usize; 3],
    pub row_pitch: usize,
    /// 0 unless the image has slices or layers.
    pub slice_pitch: usize,
    /// As the application gave it, so 0 means one.
    pub mip_levels: u32,
    /// Whether every device of the context has the format, which spares each launch a search.
    suits_all_devices: bool,
}

/// `clGetSupportedImageFormats`: the formats that any of the context's devices has.
pub fn supported_formats(
    context: &Context,
    flags: u64,
    image_type: u32,
) -> Result<Vec<cl_image_format>> {
    flags::check(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    let known = (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&image_type);
    ensure!(known, CL_INVALID_VALUE, "{image_type:#x} is not an image type");
    let mut seen = HashSet::new();
    Ok((context.members().iter())
        .flat_map(|member| &member.device.capabilities().image_formats)
        .copied()
        .filter(|&format| pixel::suits(format, image_type) && seen.insert(format))
        .collect())
}

fn has_format(device: &Capabilities, format: cl_image_format) -> bool {
    device.image_formats.contains(&format)
}

/// The arguments of `clCreateImageWithProperties`.
pub struct ImageRequest {
    pub properties: Vec<u64>,
    pub flags: u64,
    pub format: cl_image_format,
    pub description: cl_image_desc,
    /// The description's `mem_object`.
    pub parent: Option<Arc<Memory>>,
    pub host: *mut c_void,
}

impl Image {
    /// With the description's pitches, where it has any.
    fn new(
        context: &Context,
        format: cl_image_format,
        description: &cl_image_desc,
    ) -> Result<Self> {
        let &cl_image_desc { image_type: kind, image_width: width, image_height: height, .. } =
            description;
        let (depth, layers) = (description.image_depth, description.image_array_size);
        use limits::*;
        let (sides, most) = match kind {
            CL_MEM_OBJECT_IMAGE1D => ([width, 1, 1], [SIDE_2D; 3]),
            CL_MEM_OBJECT_IMAGE1D_BUFFER => ([width, 1, 1], [BUFFER; 3]),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => ([width, layers, 1], [SIDE_2D, ARRAY, 1]),
            CL_MEM_OBJECT_IMAGE2D => ([width, height, 1], [SIDE_2D; 3]),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => ([width, height, layers], [SIDE_2D, SIDE_2D, ARRAY]),
            CL_MEM_OBJECT_IMAGE3D => ([width, height, depth], [SIDE_3D; 3]),
            _ => bail!(CL_INVALID_IMAGE_DESCRIPTOR, "{kind:#x} is not an image type"),
        };
        ensure!(
            description.num_samples == 0,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "images have no samples"
        );
        let pixel_size = pixel::pixel_size(format, kind)?;
        let devices = context.members().iter();
        let count =
            devices.filter(|member| has_format(member.device.capabilities(), format)).count();
        ensure!(count > 0, CL_IMAGE_FORMAT_NOT_SUPPORTED, "no device has the format {format:x?}");
        let suits_all_devices = count == context.members().len();
        let fits = (0..3).all(|axis| (1..=most[axis]).contains(&sides[axis]));
        ensure!(fits, CL_INVALID_IMAGE_SIZE, "the size {sides:?} is empty or exceeds {most:?}");
        let image = Self {
            kind,
            format,
            pixel_size,
            sides,
            row_pitch: 0,
            slice_pitch: 0,
            mip_levels: description.num_mip_levels,
            suits_all_devices,
        };
        let longest = sides[..image.dimensions()].iter().max().unwrap_or(&1);
        let most = if kind == CL_MEM_OBJECT_IMAGE1D_BUFFER { 1 } else { longest.ilog2() + 1 };
        ensure!(
            image.mip_levels <= most,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "the image can have {most} mip levels"
        );
        image.with_pitches(description.image_row_pitch, description.image_slice_pitch)
    }

    fn with_pitches(self, row_pitch: usize, slice_pitch: usize) -> Result<Self> {
        let layered = self.has_slices();
        let rows = if self.kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { 1 } else { self.sides[1] };
        let slice = [self.sides[0] * self.pixel_size, rows, 1];
        let layout = Layout::pitched(slice, row_pitch, if layered { slice_pitch } else { 0 })
            .map_err(|error| error.recoded(CL_INVALID_VALUE, CL_INVALID_IMAGE_DESCRIPTOR))?;
        let whole = [layout.row_pitch, layout.slice_pitch]
            .iter()
            .all(|pitch| pitch.is_multiple_of(self.pixel_size) && *pitch <= u32::MAX as usize * 16);
        ensure!(whole, CL_INVALID_IMAGE_DESCRIPTOR, "a pitch is huge or not a number of pixels");
        let slice_pitch = if layered { layout.slice_pitch } else { 0 };
        Ok(Self { row_pitch: layout.row_pitch, slice_pitch, ..self })
    }

    /// Layers do not count.
    fn dimensions(&self) -> usize {
        1 + usize::from(self.height().is_some()) + usize::from(self.depth().is_some())
    }

    /// Which coordinate of an origin names a mip level, if the image has several.
    pub fn level_axis(&self) -> Option<usize> {
        (self.mip_levels > 1).then(|| self.dimensions() + usize::from(self.layers().is_some()))
    }

    /// Each mip level as an image of its own, with its offset. The built-ins count on this layout.
    fn levels(&self) -> impl Iterator<Item = (Self, usize)> {
        let halve = |(level, offset): &(Self, usize)| {
            let mut next = *level;
            next.sides[..level.dimensions()].iter_mut().for_each(|side| *side = (*side / 2).max(1));
            Some((next.with_pitches(0, 0).ok()?, offset + level.level_size()))
        };
        std::iter::successors(Some((*self, 0)), halve).take(self.mip_levels.max(1) as usize)
    }

    pub fn level(&self, level: usize) -> Result<(Self, usize)> {
        let lacks = || error!(CL_INVALID_MIP_LEVEL, "the image has no mip level {level}");
        self.levels().nth(level).ok_or_else(lacks)
    }

    pub fn has_slices(&self) -> bool {
        self.kind == CL_MEM_OBJECT_IMAGE3D || self.layers().is_some()
    }

    pub fn width(&self) -> usize {
        self.sides[0]
    }

    pub fn height(&self) -> Option<usize> {
        let flat =
            [CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE1D_BUFFER, CL_MEM_OBJECT_IMAGE1D_ARRAY];
        (!flat.contains(&self.kind)).then_some(self.sides[1])
    }

    pub fn depth(&self) -> Option<usize> {
        (self.kind == CL_MEM_OBJECT_IMAGE3D).then_some(self.sides[2])
    }

    pub fn layers(&self) -> Option<usize> {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => Some(self.sides[1]),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => Some(self.sides[2]),
            _ => None,
        }
    }

    /// Whether it may be given for an argument of this type.
    pub fn matches(&self, wanted: ImageType) -> bool {
        self.kind
            == match wanted {
                ImageType::D1 => CL_MEM_OBJECT_IMAGE1D,
                ImageType::D1Array => CL_MEM_OBJECT_IMAGE1D_ARRAY,
                ImageType::D1Buffer => CL_MEM_OBJECT_IMAGE1D_BUFFER,
                ImageType::D2 | ImageType::D2Depth => CL_MEM_OBJECT_IMAGE2D,
                ImageType::D2Array | ImageType::D2ArrayDepth => CL_MEM_OBJECT_IMAGE2D_ARRAY,
                ImageType::D3 => CL_MEM_OBJECT_IMAGE3D,
            }
    }

    /// Whether kernels on a device of the context can use the image.
    pub(crate) fn check_format(&self, device: &LogicalDevice) -> Result<()> {
        let format = self.format;
        let is_supported = self.suits_all_devices || has_format(device.capabilities(), format);
        ensure!(
            is_supported,
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "the device lacks the format {format:x?}"
        );
        Ok(())
    }

    pub(crate) fn descriptor(&self, data: u64) -> ImageDescriptor {
        let side = |side: Option<usize>| side.unwrap_or(1) as u32;
        ImageDescriptor {
            data,
            row_pitch: self.row_pitch as u64,
            slice_pitch: self.slice_pitch as u64,
            width: self.width() as u32,
            height: side(self.height()),
            depth: side(self.depth()),
            array_size: side(self.layers()),
            channel_order: self.format.image_channel_order,
            channel_type: self.format.image_channel_data_type,
            mip_levels: self.mip_levels.max(1),
            unused: 0,
        }
    }

    fn size(&self) -> usize {
        self.levels().map(|(level, _)| level.level_size()).sum()
    }

    fn level_size(&self) -> usize {
        match self.layers().or(self.depth()) {
            Some(slices) => self.slice_pitch * slices,
            None => self.row_pitch * self.sides[1],
        }
    }

    fn whole(&self) -> Layout {
        self.region([0; 3], self.sides).expect("an image contains itself")
    }

    pub(crate) fn region(&self, origin: [usize; 3], region: [usize; 3]) -> Result<Layout> {
        let sides = self.sides;
        let inside = (0..3).all(|axis| {
            region[axis] > 0 && origin[axis].saturating_add(region[axis]) <= sides[axis]
        });
        ensure!(inside, CL_INVALID_VALUE, "{region:?} at {origin:?} is empty or outside {sides:?}");
        let layout = self.host_layout(region, self.row_pitch, self.slice_pitch)?;
        let [x, y, z] = origin;
        Ok(layout.shifted(x * self.pixel_size + y * layout.row_pitch + z * layout.slice_pitch))
    }

    /// How the application lays out a region, which has been checked, with these pitches.
    pub fn host_layout(
        &self,
        region: [usize; 3],
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Layout> {
        let extent = [region[0] * self.pixel_size, region[1], region[2]];
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => {
                let layer = Layout::pitched([extent[0], 1, 1], row_pitch, slice_pitch)?;
                Layout::pitched(extent, layer.slice_pitch, 0)
            }
            _ => {
                let fits = self.has_slices() || slice_pitch == 0;
                ensure!(fits, CL_INVALID_VALUE, "this type of image has no slice pitch");
                Layout::pitched(extent, row_pitch, slice_pitch)
            }
        }
    }
}

impl Memory {
    /// # Safety
    /// The request's host pointer is null or spans the image, for as long as its flags say.
    pub unsafe fn new_image(context: &Arc<Context>, request: ImageRequest) -> Result<Arc<Self>> {
        let ImageRequest { properties, flags, format, description, parent, host } = request;
        flags::check(flags)?;
        let given = Image::new(context, format, &description)?;
        flags::check_host_pointer(flags, host)?;
        let has_levels = given.mip_levels > 1;
        ensure!(
            !has_levels || host.is_null(),
            CL_INVALID_VALUE,
            "an image with mip levels takes no host pointer"
        );
        if let Some(parent) = parent {
            let is_plain = !has_levels && parent.image().is_none_or(|it| it.mip_levels <= 1);
            ensure!(
                is_plain,
                CL_INVALID_IMAGE_DESCRIPTOR,
                "an image with mip levels shares no memory"
            );
            return parent.image_view(context, properties, flags, given, &description);
        }
        flags::check_content(flags)?;
        let needs_buffer = given.kind == CL_MEM_OBJECT_IMAGE1D_BUFFER;
        ensure!(!needs_buffer, CL_INVALID_IMAGE_DESCRIPTOR, "a 1D buffer image needs a buffer");
        let pitched = description.image_row_pitch != 0
            || (given.has_slices() && description.image_slice_pitch != 0);
        ensure!(
            !(pitched && host.is_null()),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "pitches need a pointer"
        );

        let image =
            if flags & CL_MEM_USE_HOST_PTR != 0 { given } else { given.with_pitches(0, 0)? };
        let (size, most) = (image.size(), context.max_allocation());
        let fits = size as u64 <= most;
        ensure!(
            fits,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "the image has {size} of at most {most} bytes"
        );
        // SAFETY: the caller vouches for `host`, and the layouts span the object.
        let store =
            unsafe { Store::new(context, flags, size, host as u64, given.whole(), image.whole()) }?;
        let view = Self::view(context, store, size, flags::with_default(flags), properties);
        Ok(Arc::new(Self { form: Form::Image(image), ..view }))
    }

    /// An image on the pixels of a buffer or of another image.
    fn image_view(
        self: &Arc<Self>,
        context: &Arc<Context>,
        properties: Vec<u64>,
        flags: u64,
        mut image: Image,
        description: &cl_image_desc,
    ) -> Result<Arc<Self>> {
        let same_context = Arc::ptr_eq(context, &self.context);
        ensure!(same_context, CL_INVALID_IMAGE_DESCRIPTOR, "the parent is of another context");
        let stays_immutable = self.flags & !flags & CL_MEM_IMMUTABLE_EXT == 0;
        ensure!(
            stays_immutable,
            CL_INVALID_VALUE,
            "an image of an immutable object must be immutable"
        );
        let flags = flags::inherit(flags, self.flags)?;
        match (image.kind, &self.form) {
            (CL_MEM_OBJECT_IMAGE1D_BUFFER | CL_MEM_OBJECT_IMAGE2D, Form::Buffer) => {
                let (size, room) = (image.size(), self.size);
                ensure!(
                    size <= room,
                    CL_INVALID_IMAGE_SIZE,
                    "the image needs {size} of {room} bytes"
                );
            }
            (CL_MEM_OBJECT_IMAGE2D, Form::Image(other)) if other.kind == image.kind => {
                let same_shape = other.sides == image.sides
                    && [0, other.row_pitch].contains(&description.image_row_pitch);
                ensure!(
                    same_shape,
                    CL_INVALID_IMAGE_DESCRIPTOR,
                    "the images differ in size or pitch"
                );
                let compatible = other.pixel_size == image.pixel_size
                    && other.format.image_channel_data_type == image.format.image_channel_data_type;
                ensure!(
                    compatible,
                    CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                    "the formats are incompatible"
                );
                image.row_pitch = other.row_pitch;
            }
            _ => bail!(CL_INVALID_IMAGE_DESCRIPTOR, "this type of image cannot have that parent"),
        }
        Ok(Arc::new(Self {
            form: Form::Image(image),
            ..self.child(0, image.size(), flags, properties)
        }))
    }
}
