//! Workloads written for GPUs, over ranges of two and three dimensions.

#[path = "../../../../examples/gradient_phase/reference.rs"]
mod phase;

use anyhow::Result;

use super::{Cases, add, source};
use crate::bench::*;

pub fn register(cases: &mut Cases) {
    cases.add("kernels/signed_phase", |b| gradient_phase(b, "signed_phase", phase::signed_phase));
    cases.add("kernels/unsigned_phase", |b| {
        gradient_phase(b, "unsigned_phase", phase::unsigned_phase)
    });
    add!(cases, "kernels": mandelbrot sgemm stencil_2d stencil_3d transpose);
}

/// The index of the cell at an offset from cell `i`, or of the nearest one on the grid.
pub fn neighbour(i: usize, [width, height]: [usize; 2], [dx, dy]: [isize; 2]) -> usize {
    let step = |at: usize, by, size: usize| at.saturating_add_signed(by).min(size - 1);
    step(i / width, dy, height) * width + step(i % width, dx, width)
}

fn gradient_phase(b: &Bench, name: &str, expected: fn(f64, f64) -> u8) -> Result<()> {
    let (width, height) = (b.pick(213, 3200, 15_360), b.pick(141, 1800, 8640));
    let (dx, dy) = (bits::<i16>(width * height), bits::<i16>(width * height));
    let (gx, gy, out) = (b.input(&dx)?, b.input(&dy)?, b.output::<u8>(dx.len())?);
    let source = include_str!("../../../../examples/gradient_phase/phase.cl");
    let kernel =
        b.build(source, "-D GRADIENT=short")?.kernel(name, &[&gx, &gy, &out, &int(width)])?;
    b.time_launch(&kernel, &[width, height], &[])?;
    b.check(&out, dx.len(), |i, got| {
        expect_equal(i, phase::agrees(got, expected(dx[i].into(), dy[i].into())), true)
    })
}

/// The escape count, unless rounding to single precision could change it.
fn certain_count(cx: f64, cy: f64, limit: i32) -> Option<i32> {
    let (mut x, mut y, mut error) = (0f64, 0f64, 0f64);
    for count in 0..limit {
        let radius = x.hypot(y);
        if (radius - 2.0).abs() <= error + 1e-6 {
            return None;
        }
        if radius > 2.0 {
            return Some(count);
        }
        error = (2.0 * radius + error) * error + 2e-6;
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
    }
    Some(limit)
}

fn mandelbrot(b: &Bench) -> Result<()> {
    let (width, height, limit) = (b.pick(135, 1200, 9600), b.pick(101, 900, 7200), 256);
    let (corner, pitch) = ([-2.205f32, -1.195], 3.2 / width as f32);
    let counts = b.output::<i32>(width * height)?;
    let kernel = b.kernel(
        source!("mandelbrot"),
        "mandelbrot",
        &[&counts, &int(width), &int(height), &corner, &pitch, &limit],
    )?;
    b.time_launch(&kernel, &[width, height], &[16, 16])?;
    b.check(&counts, width * height, |i, got| {
        let at =
            |axis: usize, steps: usize| f64::from(corner[axis]) + steps as f64 * f64::from(pitch);
        let expected = certain_count(at(0, i % width), at(1, i / width), limit);
        expect_equal(i, got, expected.unwrap_or(got.clamp(1, limit)))
    })
}

pub fn sgemm(b: &Bench) -> Result<()> {
    let n = b.pick(123, 768, 4096);
    let (left, right) = (reals(n * n, -1.0..1.0), reals(n * n, -1.0..1.0));
    let (l, r, product) = (b.input(&left)?, b.input(&right)?, b.output::<f32>(n * n)?);
    let sgemm = b.kernel(source!("sgemm"), "sgemm", &[&l, &r, &product, &int(n)])?;
    b.time_launch(&sgemm, &[n, n.div_ceil(32) * 8], &[32, 8])?;
    b.check(&product, 2_000_000 / n, |i, got| {
        let terms =
            (0..n).map(|k| f64::from(left[i / n * n + k]) * f64::from(right[k * n + i % n]));
        expect_near(i, got, terms.sum(), 5e-7 * n as f64)
    })
}

fn stencil_2d(b: &Bench) -> Result<()> {
    const RATE: f64 = 0.15;
    fn heat(start: &[f32], size: [usize; 2], i: usize, steps: u32) -> f64 {
        let Some(earlier) = steps.checked_sub(1) else { return start[i].into() };
        let at = |offset| heat(start, size, neighbour(i, size, offset), earlier);
        (1.0 - 4.0 * RATE) * at([0, 0])
            + RATE * (at([-1, 0]) + at([1, 0]) + at([0, -1]) + at([0, 1]))
    }
    let size @ [width, height] = [b.pick(255, 4000, 12_000), b.pick(189, 3000, 8000)];
    let start = reals(width * height, 0.0..1.0);
    let (input, odd, even) = (b.input(&start)?, b.output(start.len())?, b.output(start.len())?);
    let diffuse = b.kernel(source!("stencil_2d"), "diffuse", &[])?;
    b.time(|| {
        [&input, &odd, &even, &odd, &even].windows(2).try_for_each(|pair| {
            diffuse.set_all(&[pair[0], pair[1], &int(width), &int(height), &(RATE as f32)])?;
            b.launch(&diffuse, &size, &[])
        })
    })?;
    b.check(&even, 2000, |i, got| expect_near(i, got, heat(&start, size, i, 4), 2e-6))
}

fn stencil_3d(b: &Bench) -> Result<()> {
    let n = b.pick(45, 220, 400);
    let field: Vec<f64> = (0..n * n * n).map(|_| fastrand::f64()).collect();
    let (input, out) = (b.input(&field)?, b.output::<f64>(field.len())?);
    let laplacian = b.kernel(source!("stencil_3d"), "laplacian", &[&input, &out, &int(n)])?;
    b.time_launch(&laplacian, &[n, n, n], &[32, 4, 2])?;
    b.check_near(&out, 1e-13, |i| {
        let strides = [1, n, n * n];
        let pair = |d: usize| field[i - d] + field[i + d];
        let along = |d: &usize| (16.0 * pair(*d) - pair(2 * d) - 30.0 * field[i]) / 12.0;
        let inside = strides.iter().all(|d| (2..n - 2).contains(&(i / d % n)));
        if inside { strides.iter().map(along).sum() } else { 0.0 }
    })
}

fn transpose(b: &Bench) -> Result<()> {
    let (width, height) = (b.pick(413, 5000, 12_000), b.pick(291, 4000, 10_000));
    let matrix = reals(width * height, -1.0..1.0);
    let (input, out) = (b.input(&matrix)?, b.output::<f32>(matrix.len())?);
    let transpose =
        b.kernel(source!("transpose"), "transpose", &[&input, &out, &int(width), &int(height)])?;
    b.time_launch(&transpose, &[width, height.div_ceil(32) * 8], &[32, 8])?;
    b.check_equal(&out, |i| matrix[i % height * width + i / height])
}
