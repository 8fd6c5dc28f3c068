//! The pixel formats that the runtime and the built-in library implement.

use half::f16;
use smallvec::SmallVec;

use crate::cl::*;
use crate::{Result, bail};

const BYTES: &[u32] = &[CL_UNORM_INT8, CL_SNORM_INT8, CL_SIGNED_INT8, CL_UNSIGNED_INT8];
const REALS: &[u32] =
    &[CL_UNORM_INT8, CL_UNORM_INT16, CL_SNORM_INT8, CL_SNORM_INT16, CL_HALF_FLOAT, CL_FLOAT];
const ALL: &[u32] = &[
    CL_UNORM_INT8,
    CL_UNORM_INT16,
    CL_SNORM_INT8,
    CL_SNORM_INT16,
    CL_SIGNED_INT8,
    CL_SIGNED_INT16,
    CL_SIGNED_INT32,
    CL_UNSIGNED_INT8,
    CL_UNSIGNED_INT16,
    CL_UNSIGNED_INT32,
    CL_HALF_FLOAT,
    CL_FLOAT,
];

const PACKED: &[u32] = &[CL_UNORM_SHORT_565, CL_UNORM_SHORT_555, CL_UNORM_INT_101010];

struct Order {
    order: u32,
    /// The component of an RGBA colour that each stored channel takes.
    channels: &'static [usize],
    types: &'static [u32],
}

const ORDERS: &[Order] = &[
    Order { order: CL_RGBA, channels: &[0, 1, 2, 3], types: ALL },
    Order { order: CL_R, channels: &[0], types: ALL },
    Order { order: CL_RG, channels: &[0, 1], types: ALL },
    Order { order: CL_A, channels: &[3], types: ALL },
    Order { order: CL_RA, channels: &[0, 3], types: ALL },
    Order { order: CL_BGRA, channels: &[2, 1, 0, 3], types: BYTES },
    Order { order: CL_ARGB, channels: &[3, 0, 1, 2], types: BYTES },
    Order { order: CL_ABGR, channels: &[3, 2, 1, 0], types: BYTES },
    Order { order: CL_INTENSITY, channels: &[0], types: REALS },
    Order { order: CL_LUMINANCE, channels: &[0], types: REALS },
    Order { order: CL_DEPTH, channels: &[0], types: &[CL_UNORM_INT16, CL_FLOAT] },
    Order { order: CL_RGB, channels: &[0, 1, 2], types: PACKED },
    Order { order: CL_sRGBA, channels: &[0, 1, 2, 3], types: &[CL_UNORM_INT8] },
    Order { order: CL_sBGRA, channels: &[2, 1, 0, 3], types: &[CL_UNORM_INT8] },
];

impl Order {
    fn of(format: cl_image_format) -> Option<&'static Self> {
        ORDERS.iter().find(|order| order.order == format.image_channel_order)
    }

    fn is_srgb(&self) -> bool {
        self.order == CL_sRGBA || self.order == CL_sBGRA
    }
}

/// Every format that is implemented. Kernels can read and write each.
pub fn formats() -> impl Iterator<Item = cl_image_format> {
    ORDERS.iter().flat_map(|order| {
        let image_channel_order = order.order;
        (order.types.iter()).map(move |&image_channel_data_type| cl_image_format {
            image_channel_order,
            image_channel_data_type,
        })
    })
}

/// Whether OpenCL allows a format in this type of image.
pub(crate) fn suits(format: cl_image_format, image_type: u32) -> bool {
    format.image_channel_order != CL_DEPTH
        || matches!(image_type, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY)
}

/// The bytes in a pixel of a supported format.
pub(crate) fn pixel_size(format: cl_image_format, image_type: u32) -> Result<usize> {
    let (order, data_type) = (format.image_channel_order, format.image_channel_data_type);
    let packed = PACKED.contains(&data_type);
    match Order::of(format) {
        Some(found) if found.types.contains(&data_type) && suits(format, image_type) => {
            Ok(if packed { 1 } else { found.channels.len() } * channel_size(data_type))
        }
        _ if (CL_R..=CL_ABGR).contains(&order)
            && (CL_SNORM_INT8..=CL_UNORM_INT_101010_2).contains(&data_type)
            && packed == (order == CL_RGB || order == CL_RGBx) =>
        {
            bail!(
                CL_IMAGE_FORMAT_NOT_SUPPORTED,
                "the format {order:#x}, {data_type:#x} is not supported"
            )
        }
        _ => {
            bail!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{order:#x}, {data_type:#x} is not a format")
        }
    }
}

/// All channels of a packed type count as one.
fn channel_size(data_type: u32) -> usize {
    match data_type {
        CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT | CL_UNORM_INT_101010 => 4,
        _ if BYTES.contains(&data_type) => 1,
        _ => 2,
    }
}

/// A pixel of a supported format. `component` gives the bits of red, green, blue or alpha, and is
/// asked only for those that the format stores.
pub fn encode_color(
    format: cl_image_format,
    component: impl Fn(usize) -> u32,
) -> SmallVec<[u8; 16]> {
    let order = Order::of(format).expect("the image has a supported format");
    let data_type = format.image_channel_data_type;
    if let Some(widths) = packed_widths(data_type) {
        let append = |word: u32, channel: usize| {
            word << widths[channel] | to_unorm(component(channel), widths[channel])
        };
        return (0..3).fold(0, append).to_le_bytes()[..channel_size(data_type)].into();
    }
    let encode = |&channel: &usize| {
        let mut bits = component(channel);
        if order.is_srgb() && channel != 3 {
            bits = to_srgb(f32::from_bits(bits)).to_bits();
        }
        encode_channel(data_type, bits).to_le_bytes().into_iter().take(channel_size(data_type))
    };
    order.channels.iter().flat_map(encode).collect()
}

fn encode_channel(data_type: u32, bits: u32) -> u32 {
    let real = f32::from_bits(bits);
    match data_type {
        CL_UNORM_INT8 => to_unorm(bits, 8),
        CL_UNORM_INT16 => to_unorm(bits, 16),
        CL_SNORM_INT8 => (real * 127.0).round_ties_even() as i8 as u32,
        CL_SNORM_INT16 => (real * 32767.0).round_ties_even() as i16 as u32,
        CL_SIGNED_INT8 => (bits as i32).clamp(i8::MIN.into(), i8::MAX.into()) as u32,
        CL_SIGNED_INT16 => (bits as i32).clamp(i16::MIN.into(), i16::MAX.into()) as u32,
        CL_UNSIGNED_INT8 => bits.min(u8::MAX.into()),
        CL_UNSIGNED_INT16 => bits.min(u16::MAX.into()),
        CL_HALF_FLOAT => f16::from_f32(real).to_bits().into(),
        _ => bits,
    }
}

/// The bits of red, green and blue, from the high end.
fn packed_widths(data_type: u32) -> Option<[u32; 3]> {
    match data_type {
        CL_UNORM_SHORT_565 => Some([5, 6, 5]),
        CL_UNORM_SHORT_555 => Some([5; 3]),
        CL_UNORM_INT_101010 => Some([10; 3]),
        _ => None,
    }
}

fn to_unorm(bits: u32, width: u32) -> u32 {
    (f32::from_bits(bits).clamp(0.0, 1.0) * ((1 << width) - 1) as f32).round_ties_even() as u32
}

fn to_srgb(linear: f32) -> f32 {
    if linear > 0.003_130_8 { 1.055 * linear.powf(1.0 / 2.4) - 0.055 } else { linear * 12.92 }
}
