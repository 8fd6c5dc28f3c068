//! Images in kernels and in transfers.

use std::ptr::{null, null_mut};

use anyhow::Result;
use ferrule_client::sys::*;
use ferrule_client::{Buffer, Plain, Queue, call, create};

use super::transfer::{time_read, words};
use super::{Cases, add, source};
use crate::bench::*;

const ORIGIN: [usize; 3] = [0; 3];

pub fn register(cases: &mut Cases) {
    add!(cases, "images": resize blur_bytes blur_floats invert volume write read copy fill);
}

/// An image whose pixels are `T`.
struct Image<T> {
    memory: Buffer<T>,
    region: [usize; 3],
}

impl<T: Plain> Image<T> {
    fn new(
        b: &Bench,
        format: (cl_channel_order, cl_channel_type),
        region: [usize; 3],
    ) -> Result<Self> {
        let format =
            cl_image_format { image_channel_order: format.0, image_channel_data_type: format.1 };
        // SAFETY: zero is the default of every field.
        let mut shape: cl_image_desc = unsafe { std::mem::zeroed() };
        shape.image_type =
            if region[2] > 1 { CL_MEM_OBJECT_IMAGE3D } else { CL_MEM_OBJECT_IMAGE2D };
        [shape.image_width, shape.image_height, shape.image_depth] = region;
        // SAFETY: no host memory is passed, and the new reference is handed on.
        unsafe {
            let raw = create!(clCreateImage(
                b.context.raw(),
                CL_MEM_READ_WRITE,
                &format,
                &shape,
                null_mut()
            ))?;
            Ok(Image { memory: Buffer::from_raw(raw, region.iter().product()), region })
        }
    }

    fn holding(self, b: &Bench, pixels: &[T]) -> Result<Self> {
        self.write(&b.queue, pixels).map(|()| self)
    }

    fn for_output(self, b: &Bench) -> Result<Self> {
        let shared = Image { memory: self.memory.share()?, region: self.region };
        b.poison_with(move |queue| shared.write(queue, &poison(shared.memory.count())));
        Ok(self)
    }

    fn write(&self, queue: &Queue, pixels: &[T]) -> Result<()> {
        assert_eq!(pixels.len(), self.memory.count());
        // SAFETY: the call blocks, and `pixels` holds the whole image.
        unsafe {
            call!(clEnqueueWriteImage(
                queue.raw(),
                self.memory.raw(),
                CL_TRUE,
                ORIGIN.as_ptr(),
                self.region.as_ptr(),
                0,
                0,
                pixels.as_ptr().cast_mut().cast(),
                0,
                null(),
                null_mut()
            ))
        }
    }

    fn read(&self, queue: &Queue, pixels: &mut [T]) -> Result<()> {
        assert_eq!(pixels.len(), self.memory.count());
        // SAFETY: the call blocks, and `pixels` has room for the whole image.
        unsafe {
            call!(clEnqueueReadImage(
                queue.raw(),
                self.memory.raw(),
                CL_TRUE,
                ORIGIN.as_ptr(),
                self.region.as_ptr(),
                0,
                0,
                pixels.as_mut_ptr().cast(),
                0,
                null(),
                null_mut()
            ))
        }
    }

    fn check(&self, b: &Bench, check: impl Fn(usize, T) -> Result<()>) -> Result<()> {
        let mut pixels = poison(self.memory.count());
        self.read(&b.queue, &mut pixels)?;
        sample(pixels.len(), 5000).into_iter().try_for_each(|i| check(i, pixels[i]))
    }
}

const RGBA8: (cl_channel_order, cl_channel_type) = (CL_RGBA, CL_UNORM_INT8);

fn frame(b: &Bench) -> [usize; 3] {
    [b.pick(160, 1920, 11_520), b.pick(112, 1088, 6480), 1]
}

/// Times a kernel from one image to a new one of the size of a frame.
fn filter<T: Plain>(
    b: &Bench,
    (source, name): (&str, &str),
    format: (cl_channel_order, cl_channel_type),
    pixels: &[T],
    region: [usize; 3],
) -> Result<Image<T>> {
    let input = Image::new(b, format, region)?.holding(b, pixels)?;
    let out = Image::new(b, format, frame(b))?.for_output(b)?;
    let kernel = b.kernel(source, name, &[&input.memory, &out.memory])?;
    b.time_launch(&kernel, &frame(b)[..2], &[16, 16])?;
    Ok(out)
}

fn resize(b: &Bench) -> Result<()> {
    let [width, height, _] = frame(b);
    let from = [width * 2 / 3, height * 2 / 3];
    let pixels = bits::<[u8; 4]>(from[0] * from[1]);
    let out =
        filter(b, (source!("image_resize"), "resize"), RGBA8, &pixels, [from[0], from[1], 1])?;
    out.check(b, |i, got| {
        let place = |at: usize, size: usize, from: usize| {
            ((at as f64 + 0.5) * from as f64 / size as f64 - 0.5).max(0.0)
        };
        let (u, v) = (place(i % width, width, from[0]), place(i / width, height, from[1]));
        let texel = |dx, dy| {
            f64::from(pixels[neighbour(v as usize * from[0] + u as usize, from, [dx, dy])][i % 4])
        };
        let row = |dy| texel(0, dy) + u.fract() * (texel(1, dy) - texel(0, dy));
        // Texture hardware keeps only eight bits of each weight.
        expect_near(i, f64::from(got[i % 4]) - (row(0) + v.fract() * (row(1) - row(0))), 0.0, 3.0)
    })
}

fn blur<C: Plain + Into<f64>>(
    b: &Bench,
    channel: cl_channel_type,
    pixels: &[[C; 4]],
    tolerance: f64,
) -> Result<()> {
    let [width, height, _] = frame(b);
    filter(b, (source!("images"), "blur"), (CL_RGBA, channel), pixels, frame(b))?.check(
        b,
        |i, got| {
            let around = (0..9).map(|k| {
                pixels[neighbour(i, [width, height], [k % 3 - 1, k / 3 - 1])][i % 4].into()
            });
            expect_near(i, got[i % 4].into() - around.sum::<f64>() / 9.0, 0.0, tolerance)
        },
    )
}

fn blur_bytes(b: &Bench) -> Result<()> {
    blur::<u8>(b, CL_UNORM_INT8, &bits(frame(b).iter().product()), 0.61)
}

fn blur_floats(b: &Bench) -> Result<()> {
    let values = reals(4 * frame(b).iter().product::<usize>(), 0.0..1.0);
    blur(b, CL_FLOAT, values.as_chunks().0, 1e-6)
}

fn invert(b: &Bench) -> Result<()> {
    let pixels = bits::<u32>(frame(b).iter().product());
    let out =
        filter(b, (source!("images"), "invert"), (CL_RGBA, CL_UNSIGNED_INT8), &pixels, frame(b))?;
    out.check(b, |i, got| expect_equal(i, got, !pixels[i]))
}

fn volume(b: &Bench) -> Result<()> {
    let side = b.pick(24, 128, 400);
    let voxels = reals(side.pow(3), 0.0..1.0);
    let image = Image::new(b, (CL_R, CL_FLOAT), [side; 3])?.holding(b, &voxels)?;
    let out = b.output::<f32>(voxels.len())?;
    b.time_launch(
        &b.kernel(source!("images"), "slices", &[&image.memory, &out])?,
        &[side; 3],
        &[],
    )?;
    b.check_near(&out, 1e-2, |i| {
        voxels[i].midpoint(*voxels.get(i + side * side).unwrap_or(&voxels[i])).into()
    })
}

fn sheet(b: &Bench) -> Result<Image<u32>> {
    let side = (words(b) / 4).isqrt();
    Image::new(b, (CL_RGBA, CL_UNSIGNED_INT8), [side, side, 1])
}

fn write(b: &Bench) -> Result<()> {
    let image = sheet(b)?.for_output(b)?;
    let pixels = bits(image.memory.count());
    b.time(|| image.write(&b.queue, &pixels))?;
    image.check(b, |i, got| expect_equal(i, got, pixels[i]))
}

fn read(b: &Bench) -> Result<()> {
    let image = sheet(b)?;
    let pixels = bits(image.memory.count());
    image.write(&b.queue, &pixels)?;
    time_read(b, pixels.len(), |host| image.read(&b.queue, host), |i| pixels[i])
}

fn copy(b: &Bench) -> Result<()> {
    let to = sheet(b)?.for_output(b)?;
    let pixels = bits(to.memory.count());
    let from = sheet(b)?.holding(b, &pixels)?;
    // SAFETY: the handles are live, and each array has three elements.
    b.time(|| unsafe {
        call!(clEnqueueCopyImage(
            b.queue.raw(),
            from.memory.raw(),
            to.memory.raw(),
            ORIGIN.as_ptr(),
            ORIGIN.as_ptr(),
            to.region.as_ptr(),
            0,
            null(),
            null_mut()
        ))
    })?;
    to.check(b, |i, got| expect_equal(i, got, pixels[i]))
}

fn fill(b: &Bench) -> Result<()> {
    let (image, colour) = (sheet(b)?.for_output(b)?, [1u32, 2, 3, 4]);
    // SAFETY: the colour has four components, and the other arrays three elements.
    b.time(|| unsafe {
        call!(clEnqueueFillImage(
            b.queue.raw(),
            image.memory.raw(),
            colour.as_ptr().cast(),
            ORIGIN.as_ptr(),
            image.region.as_ptr(),
            0,
            null(),
            null_mut()
        ))
    })?;
    image.check(b, |i, got| expect_equal(i, got, 0x0403_0201))
}
