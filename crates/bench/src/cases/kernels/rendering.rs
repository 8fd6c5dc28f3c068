//! Images whose pixels take different times to compute.

use anyhow::Result;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/rendering": mandelbrot ray_trace);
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

fn ray_trace(b: &Bench) -> Result<()> {
    let side = b.pick(75, 900, 7000);
    let sphere = |at: &[f32]| [at[0], at[1], at[2], 0.1 + 0.1 * fastrand::f32()];
    let scene: Vec<[f32; 4]> = reals(3 * 48, -1.0..1.0).chunks(3).map(sphere).collect();
    let (spheres, image) = (b.input(&scene)?, b.output::<f32>(side * side)?);
    let render = b.kernel(
        source!("ray_trace"),
        "render",
        &[&spheres, &int(scene.len()), &image, &int(side)],
    )?;
    b.time_launch(&render, &[side, side], &[16, 16])?;
    b.check(&image, side * side, |i, got| {
        let [dx, dy] = [i % side, i / side].map(|at| at as f64 / side as f64 - 0.5);
        let dz = (dx * dx + dy * dy + 1.0).sqrt().recip();
        let (mut nearest, mut shade) = (f64::MAX, 0.0);
        for [x, y, z, radius] in scene.iter().map(|sphere| sphere.map(f64::from)) {
            let z = z + 3.0;
            let along = (x * dx + y * dy + z) * dz;
            let squared = radius * radius + along * along - (x * x + y * y + z * z);
            let distance = along - squared.sqrt();
            if squared.abs() < 1e-5 || (distance - nearest).abs() < 1e-3 {
                return expect_near(i, got, 0.5, 0.501); // Rounding decides what a grazing ray hits.
            }
            if distance < nearest {
                (nearest, shade) = (distance, 0.6 - 0.4 * (distance * dz - z) / radius);
            }
        }
        expect_near(i, got, shade, 2e-3)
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
