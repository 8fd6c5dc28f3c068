//! Image formats, addressing and filtering, against the specification's formulas.

use std::ptr::{null, null_mut};

use ferrule_binary::abi::sampler::*;
use ferrule_ult::api::*;
use ferrule_ult::rig::{Owned, Rig};
use ferrule_ult::{code, ok, try_create};

use crate::HOT_ITEMS;

/// `size` is the width, the height and the depth or the number of layers.
fn image<T>(
    rig: &Rig,
    kind: u32,
    (order, ty): (u32, u32),
    size: [usize; 3],
    pixels: &[T],
) -> Owned<cl_mem> {
    let format = cl_image_format { image_channel_order: order, image_channel_data_type: ty };
    let description = cl_image_desc {
        image_type: kind,
        image_width: size[0],
        image_height: size[1],
        image_depth: size[2],
        image_array_size: size[2],
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        mem_object: null_mut(),
    };
    let (context, pixels) = (rig.context.0, pixels.as_ptr().cast_mut().cast());
    let handle =
        try_create!(clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &description, pixels));
    Owned(handle.unwrap(), clReleaseMemObject)
}

fn assert_near(actual: f32, expected: f32, case: impl std::fmt::Debug) {
    assert!((actual - expected).abs() < 1e-4, "{actual} is not {expected} for {case:?}");
}

#[test]
fn a_stored_pixel_reads_as_its_colour_and_is_written_back_alike() {
    let source =
        "kernel void k(read_only image2d_t in, read_write image2d_t out, global float4* seen) {
        write_imagef(out, (int2)0, seen[0] = read_imagef(in, (int2)0));
        write_imagef(out, (int2)(-1, 1 << 20), (float4)1);
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        seen[1] = read_imagef(out, (int2)0);
    }";
    let cases: [((u32, u32), u64, [f32; 4]); 11] = [
        ((CL_RGBA, CL_UNORM_INT8), 0xff_66_33_00, [0., 0.2, 0.4, 1.]),
        ((CL_BGRA, CL_UNORM_INT8), 0xff_66_33_00, [0.4, 0.2, 0., 1.]),
        ((CL_ARGB, CL_UNORM_INT8), 0xff_66_33_00, [0.2, 0.4, 1., 0.]),
        ((CL_RG, CL_SNORM_INT8), 0x7f_80, [-1., 1., 0., 1.]),
        ((CL_A, CL_UNORM_INT16), 0x3333, [0., 0., 0., 0.2]),
        ((CL_RA, CL_FLOAT), 0x4000_0000_bf00_0000, [-0.5, 0., 0., 2.]),
        ((CL_RGBA, CL_HALF_FLOAT), 0x3c00_c000_3800_0000, [0., 0.5, -2., 1.]),
        ((CL_LUMINANCE, CL_SNORM_INT16), 0x8001, [-1., -1., -1., 1.]),
        ((CL_INTENSITY, CL_UNORM_INT8), 0x33, [0.2; 4]),
        ((CL_RGB, CL_UNORM_SHORT_565), 31 << 11 | 21 << 5, [1., 1. / 3., 0., 1.]),
        ((CL_RGB, CL_UNORM_INT_101010), 341 << 20 | 1023, [1. / 3., 0., 1., 1.]),
    ];
    Rig::each(|rig| {
        let (program, seen) = (rig.build(source, "-cl-std=CL3.0"), rig.zeros::<f32>(8));
        for (format, pixel, colour) in cases {
            let [from, to] =
                [pixel, 0].map(|pixel| image(rig, CL_MEM_OBJECT_IMAGE2D, format, [1; 3], &[pixel]));
            rig.launch(&program.kernel("k", &[&from, &to, &seen]), &[1], &[]);
            for (actual, expected) in rig.read(&seen).into_iter().zip(colour.repeat(2)) {
                assert_near(actual, expected, format);
            }
        }
    });
}

#[test]
fn integers_saturate_and_srgb_becomes_linear() {
    let source =
        "kernel void k(read_write image1d_t bytes, read_only image1d_t srgb, global int4* seen) {
        write_imagei(bytes, 0, (int4)(-300, -5, 5, 300));
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        seen[0] = read_imagei(bytes, 0);
        seen[1] = convert_int4_rte(1000 * read_imagef(srgb, 0));
    }";
    Rig::each(|rig| {
        let [bytes, srgb] = [(CL_RGBA, CL_SIGNED_INT8), (CL_sRGBA, CL_UNORM_INT8)]
            .map(|format| image(rig, CL_MEM_OBJECT_IMAGE1D, format, [1; 3], &[10u8, 128, 255, 51]));
        let seen = rig.zeros::<i32>(8);
        rig.launch(
            &rig.build(source, "-cl-std=CL3.0").kernel("k", &[&bytes, &srgb, &seen]),
            &[1],
            &[],
        );
        assert_eq!(rig.read(&seen), [-128, -5, 5, 127, 3, 216, 1000, 200]);
    });
}

/// The pixels that a coordinate takes along one axis, with their weights. `None` is the border.
fn taps(sampler: u32, coordinate: f32, size: usize) -> Vec<(Option<usize>, f32)> {
    let size = size as i64;
    let address = |i: i64| match sampler & 0xe {
        ADDRESS_CLAMP => (0..size).contains(&i).then_some(i),
        ADDRESS_REPEAT => Some(i.rem_euclid(size)),
        ADDRESS_MIRRORED_REPEAT => Some(i.rem_euclid(2 * size).min((-1 - i).rem_euclid(2 * size))),
        _ => Some(i.clamp(0, size - 1)),
    };
    let tap = |at: f32, weight| (address(at.floor() as i64).map(|i| i as usize), weight);
    let u = if sampler & NORMALIZED_COORDS != 0 { coordinate * size as f32 } else { coordinate };
    let weight = (u - 0.5).rem_euclid(1.);
    if sampler & FILTER_LINEAR != 0 {
        vec![tap(u - 0.5, 1. - weight), tap(u + 0.5, weight)]
    } else {
        vec![tap(u, 1.)]
    }
}

#[test]
fn every_sampler_filters_volumes_and_layers() {
    const SIZE: [usize; 3] = [8, 2, 4];
    let mut random = fastrand::Rng::with_seed(1);
    let pixels: Vec<f32> = (0..64).map(|_| random.f32()).collect();
    // Odd 64ths are exact, and never lie on the edge between two pixels.
    let mut coordinate = |_| (2 * random.i32(-100..300) + 1) as f32 / 64.;
    let positions: Vec<[f32; 4]> =
        (0..1000).map(|_| std::array::from_fn(&mut coordinate)).collect();
    let modes =
        [ADDRESS_CLAMP, ADDRESS_CLAMP_TO_EDGE | 1, ADDRESS_REPEAT | 1, ADDRESS_MIRRORED_REPEAT | 1];
    let samplers = modes.map(|mode| [mode | FILTER_NEAREST, mode | FILTER_LINEAR]).concat();
    Rig::each(|rig| {
        let (at, seen) = (rig.buffer(&positions), rig.zeros::<f32>(HOT_ITEMS));
        for (kind, ty) in
            [(CL_MEM_OBJECT_IMAGE3D, "image3d_t"), (CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t")]
        {
            let image = image(rig, kind, (CL_R, CL_FLOAT), SIZE, &pixels);
            for &sampler in &samplers {
                let source = format!(
                    "constant sampler_t sampler = {sampler};
                    kernel void k({ty} image, global float4* at, global float* seen) {{
                        seen[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0) % 1000]).x;
                    }}"
                );
                rig.launch(
                    &rig.build(&source, "").kernel("k", &[&image, &at, &seen]),
                    &[HOT_ITEMS],
                    &[],
                );
                for (position, actual) in positions.iter().zip(rig.read(&seen)) {
                    let mut axes = [0, 1, 2].map(|axis| taps(sampler, position[axis], SIZE[axis]));
                    if kind != CL_MEM_OBJECT_IMAGE3D {
                        axes[2] = taps(ADDRESS_CLAMP_TO_EDGE, position[2].round(), SIZE[2]);
                    }
                    assert_near(
                        actual,
                        weighted_sum(&axes, &SIZE, &pixels),
                        (ty, sampler, position),
                    );
                }
            }
        }
    });
}

fn weighted_sum(axes: &[Vec<(Option<usize>, f32)>], size: &[usize], pixels: &[f32]) -> f32 {
    let Some((outer, inner)) = axes.split_last() else { return pixels[0] };
    let pitch: usize = size[..inner.len()].iter().product();
    let term = |&(index, weight): &(Option<usize>, f32)| {
        Some(weight * weighted_sum(inner, size, &pixels[index? * pitch..]))
    };
    outer.iter().filter_map(term).sum()
}

#[test]
fn every_srgb_value_is_written_back_as_it_was_read() {
    let source = "kernel void k(read_only image2d_t in, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), 0);
        write_imagef(out, at, read_imagef(in, at));
    }";
    Rig::each(|rig| {
        let pixels = Vec::from_iter((0..256_u32).map(|value| value * 0x0101_0101));
        let [from, to] = [&pixels, &vec![0; 256]].map(|pixels| {
            image(rig, CL_MEM_OBJECT_IMAGE2D, (CL_sRGBA, CL_UNORM_INT8), [256, 1, 1], pixels)
        });
        rig.launch(&rig.build(source, "").kernel("k", &[&from, &to]), &[256], &[]);
        assert_eq!(read_pixels(rig, &to, [0; 3], [256, 1, 1]), Ok(pixels));
    });
}

fn read_pixels(
    rig: &Rig,
    image: &Owned<cl_mem>,
    origin: [usize; 3],
    region: [usize; 3],
) -> Result<Vec<u32>, i32> {
    let mut pixels = vec![0_u32; region.iter().product()];
    let (origin, region, host) = (origin.as_ptr(), region.as_ptr(), pixels.as_mut_ptr().cast());
    match code!(clEnqueueReadImage(
        rig.queue.0,
        image.0,
        CL_TRUE,
        origin,
        region,
        0,
        0,
        host,
        0,
        null(),
        null_mut()
    )) {
        CL_SUCCESS => Ok(pixels),
        code => Err(code),
    }
}

#[test]
fn the_host_and_kernels_agree_on_mip_levels_and_a_sampler_mixes_and_limits_them() {
    let source = "kernel void fill(write_only image2d_t image) {
        write_imagef(image, (int2)(get_global_id(0), get_global_id(1)), get_global_id(2), (float4)(10 * get_global_id(2)));
    }
    kernel void look(read_only image2d_t image, sampler_t mixed, global float* seen) {
        const sampler_t nearest = CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP_TO_EDGE;
        float2 at = 0.5f;
        seen[0] = read_imagef(image, nearest, at, 1.6f).x;
        seen[1] = read_imagef(image, nearest, at, 99.0f).x;
        seen[2] = read_imagef(image, mixed, at, 1.25f).x;
        seen[3] = read_imagef(image, mixed, at, 3.0f).x;
        seen[4] = read_imagef(image, nearest, at, (float2)(4.0f / 13, 0), (float2)0).x;
        seen[5] = get_image_num_mip_levels(image);
    }";
    Rig::each(|rig| {
        let format =
            cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_FLOAT };
        let description = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: 13,
            image_height: 6,
            num_mip_levels: 4,
            ..Default::default()
        };
        let image = Owned(
            try_create!(clCreateImage(rig.context.0, 0, &format, &description, null_mut()))
                .unwrap(),
            clReleaseMemObject,
        );
        let properties = [
            CL_SAMPLER_MIP_FILTER_MODE,
            CL_FILTER_LINEAR,
            CL_SAMPLER_LOD_MAX,
            2.5_f32.to_bits(),
            0,
        ]
        .map(u64::from);
        let sampler =
            try_create!(clCreateSamplerWithProperties(rig.context.0, properties.as_ptr())).unwrap();
        let (program, seen) = (rig.build(source, ""), rig.zeros::<f32>(6));
        rig.launch(&program.kernel("fill", &[&image]), &[13, 6, 4], &[]);
        rig.launch(&program.kernel("look", &[&image, &sampler, &seen]), &[1], &[]);
        assert_eq!(rig.read(&seen), [20.0, 30.0, 12.5, 25.0, 20.0, 4.0]);
        assert_eq!(read_pixels(rig, &image, [0, 0, 1], [6, 3, 1]), Ok(vec![10_f32.to_bits(); 18]));
        assert_eq!(read_pixels(rig, &image, [0, 0, 2], [4, 1, 1]), Err(CL_INVALID_VALUE));
        assert_eq!(read_pixels(rig, &image, [0, 0, 4], [1, 1, 1]), Err(CL_INVALID_MIP_LEVEL));
        ok!(clReleaseSampler(sampler));
    });
}
