//! Filters and transforms of images and signals, in buffers.

#[path = "../../../../../examples/gradient_phase/reference.rs"]
mod phase;

use std::f64::consts::{PI, TAU};

use anyhow::Result;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/imaging": colour_convert convolution dct fft);
    add!(cases, "kernels/imaging": median signed_phase stereo unsigned_phase);
}

fn colour_convert(b: &Bench) -> Result<()> {
    let n = b.pick(285 * 195, 3840 * 2160, 15_360 * 8640);
    let pixels = bits::<[u8; 4]>(n);
    let (input, out) = (b.input(&pixels)?, b.output::<u8>(4 * n)?);
    b.time_launch(&b.kernel(source!("colour_convert"), "to_rgba", &[&input, &out])?, &[n], &[])?;
    b.check(&out, n, |i, got| {
        let [y, cb, cr, alpha] = pixels[i / 4].map(f64::from);
        let (luma, cb, cr) = (1.164 * (y - 16.0), cb - 128.0, cr - 128.0);
        let rgba = [luma + 1.793 * cr, luma - 0.213 * cb - 0.533 * cr, luma + 2.112 * cb, alpha];
        expect_near(i, f64::from(got) - rgba[i % 4].clamp(0.0, 255.0), 0.0, 0.501)
    })
}

fn convolution(b: &Bench) -> Result<()> {
    let size @ [width, height] = [b.pick(203, 2500, 12_000), b.pick(117, 1500, 9000)];
    let (image, filter) = (reals(width * height, 0.0..1.0), reals(49, -0.2..0.2));
    let (input, weights, out) =
        (b.input(&image)?, b.input(&filter)?, b.output::<f32>(image.len())?);
    let convolve = b.kernel(
        source!("convolution"),
        "convolve",
        &[&input, &out, &weights, &int(width), &int(height)],
    )?;
    b.time_launch(&convolve, &size, &[16, 16])?;
    b.check_near(&out, 1e-5, |i| {
        let pixels = (0..49).map(|k| image[neighbour(i, size, [k % 7 - 3, k / 7 - 3])]);
        pixels.zip(&filter).map(|(pixel, weight)| f64::from(pixel * weight)).sum()
    })
}

fn dct(b: &Bench) -> Result<()> {
    let (width, height) = (b.pick(208, 3840, 15_360), b.pick(136, 2160, 8640));
    let wave = |u: usize, k: usize| {
        (PI * (u * (2 * k + 1)) as f64 / 16.0).cos() / if u == 0 { 8f64.sqrt() } else { 2.0 }
    };
    let waves: Vec<f32> = (0..64).map(|i| wave(i / 8, i % 8) as f32).collect();
    let (image, divisors) = (bits::<u8>(width * height), reals(64, 2.0..30.0));
    let (input, basis, steps, out) =
        (b.input(&image)?, b.input(&waves)?, b.input(&divisors)?, b.output::<i16>(image.len())?);
    let dct = b.kernel(source!("dct"), "dct", &[&input, &out, &basis, &steps, &int(width)])?;
    b.time_launch(&dct, &[width, height], &[8, 8])?;
    b.check(&out, 3000, |i, got| {
        let (u, v) = (i % 8, i / width % 8);
        let pixel = |k: usize| f64::from(image[i - u - v * width + k / 8 * width + k % 8]) - 128.0;
        let sum: f64 = (0..64).map(|k| pixel(k) * wave(u, k % 8) * wave(v, k / 8)).sum();
        expect_near(i, f64::from(got) - sum / f64::from(divisors[v * 8 + u]), 0.0, 0.501)
    })
}

fn fft(b: &Bench) -> Result<()> {
    const N: usize = 1024;
    let signals = b.pick(19, 3000, 50_000);
    let samples = reals(2 * N * signals, -1.0..1.0);
    let (input, out) = (b.input(&samples)?, b.output::<f32>(samples.len())?);
    b.time_launch(
        &b.kernel(source!("fft"), "fft", &[&input, &out])?,
        &[signals * N / 4],
        &[N / 4],
    )?;
    b.check(&out, 500, |i, got| {
        let signal = samples[i / (2 * N) * 2 * N..].chunks(2).take(N);
        let terms = signal.enumerate().map(|(t, z)| {
            let (sin, cos) = (TAU * (i / 2 * t % N) as f64 / N as f64).sin_cos();
            let (re, im) = (f64::from(z[0]), f64::from(z[1]));
            [re * cos + im * sin, im * cos - re * sin][i % 2]
        });
        expect_near(i, got, terms.sum(), 3e-4)
    })
}

fn median(b: &Bench) -> Result<()> {
    let size @ [width, height] = [b.pick(251, 3000, 16_000), b.pick(163, 2000, 12_000)];
    let image = bits::<u8>(width * height);
    let (input, out) = (b.input(&image)?, b.output::<u8>(image.len())?);
    let median =
        b.kernel(source!("median"), "median", &[&input, &out, &int(width), &int(height)])?;
    b.time_launch(&median, &size, &[32, 8])?;
    b.check_equal(&out, |i| {
        let mut window: Vec<u8> =
            (0..9).map(|k| image[neighbour(i, size, [k % 3 - 1, k / 3 - 1])]).collect();
        *window.select_nth_unstable(4).1
    })
}

fn signed_phase(b: &Bench) -> Result<()> {
    gradient_phase(b, "signed_phase", phase::signed_phase)
}

fn stereo(b: &Bench) -> Result<()> {
    let (width, height, range) = (b.pick(101, 960, 7680), b.pick(37, 540, 4320), 24);
    let (left, right) = (bits::<u8>(width * height), bits::<u8>(width * height));
    let (l, r, out) = (b.input(&left)?, b.input(&right)?, b.output::<u8>(left.len())?);
    let kernel = b.kernel(
        source!("stereo"),
        "match",
        &[&l, &r, &out, &int(width), &int(height), &int(range)],
    )?;
    b.time_launch(&kernel, &[width, height], &[32, 4])?;
    b.check(&out, 4000, |i, got| {
        let inside =
            (range + 2..width - 2).contains(&(i % width)) && (2..height - 2).contains(&(i / width));
        let cost = |shift: &usize| -> u32 {
            let window = (0..25).map(|k| i + k / 5 * width + k % 5 - 2 * width - 2);
            window.map(|at| u32::from(left[at].abs_diff(right[at - shift]))).sum()
        };
        expect_equal(
            i,
            usize::from(got),
            (0..range).filter(|_| inside).min_by_key(cost).unwrap_or(0),
        )
    })
}

fn unsigned_phase(b: &Bench) -> Result<()> {
    gradient_phase(b, "unsigned_phase", phase::unsigned_phase)
}

fn gradient_phase(b: &Bench, name: &str, expected: fn(f64, f64) -> u8) -> Result<()> {
    let (width, height) = (b.pick(213, 3200, 15_360), b.pick(141, 1800, 8640));
    let (dx, dy) = (bits::<i16>(width * height), bits::<i16>(width * height));
    let (gx, gy, out) = (b.input(&dx)?, b.input(&dy)?, b.output::<u8>(dx.len())?);
    let source = include_str!("../../../../../examples/gradient_phase/phase.cl");
    let kernel =
        b.build(source, "-D GRADIENT=short")?.kernel(name, &[&gx, &gy, &out, &int(width)])?;
    b.time_launch(&kernel, &[width, height], &[])?;
    b.check(&out, dx.len(), |i, got| {
        expect_equal(i, phase::agrees(got, expected(dx[i].into(), dy[i].into())), true)
    })
}
