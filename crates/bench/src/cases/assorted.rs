//! More workloads written for GPUs: searches, filters, dynamic programming and simulation.

use std::f64::consts::TAU;

use anyhow::Result;
use ferrule_client::Local;

use super::grids::neighbour;
use super::{Cases, add, source};
use crate::bench::*;

pub fn register(cases: &mut Cases) {
    add!(cases, "assorted": binary_search convolution edit_distance floyd_warshall lattice_boltzmann);
    add!(cases, "assorted": layer_norm median monte_carlo radix_split ray_trace);
}

fn binary_search(b: &Bench) -> Result<()> {
    let (count, n) = (b.pick(5003, 200_003, 4_000_037), b.pick(10_007, 1_000_003, 64_000_031));
    let (mut sorted, wanted) = (bits::<u32>(count), bits::<u32>(n));
    sorted.sort_unstable();
    let (keys, queries, out) = (b.input(&sorted)?, b.input(&wanted)?, b.output::<i32>(n)?);
    let search = b.kernel(
        source!("binary_search"),
        "lower_bound",
        &[&keys, &int(count), &queries, &out, &int(n)],
    )?;
    b.time_launch(&search, &[n], &[256])?;
    b.check_equal(&out, |i| int(sorted.partition_point(|key| *key < wanted[i])))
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

fn edit_distance(b: &Bench) -> Result<()> {
    const N: usize = 128;
    let pairs = b.pick(7, 1000, 100_000);
    let [firsts, seconds] = [(); 2].map(|()| {
        bits::<[u8; N]>(pairs).iter().map(|text| text.map(|letter| letter % 4)).collect::<Vec<_>>()
    });
    let (x, y, out) = (b.input(&firsts)?, b.input(&seconds)?, b.output::<i32>(pairs)?);
    b.time_launch(
        &b.kernel(source!("edit_distance"), "edit_distance", &[&x, &y, &out])?,
        &[pairs * N],
        &[N],
    )?;
    b.check(&out, 100, |pair, got| {
        let mut row: Vec<i32> = (0..=int(N)).collect();
        for letter in firsts[pair] {
            let mut corner = row[0];
            row[0] += 1;
            for (j, other) in seconds[pair].into_iter().enumerate() {
                let best = (corner + i32::from(letter != other)).min(row[j].min(row[j + 1]) + 1);
                corner = std::mem::replace(&mut row[j + 1], best);
            }
        }
        expect_equal(pair, got, row[N])
    })
}

fn floyd_warshall(b: &Bench) -> Result<()> {
    let (n, steps) = (b.pick(48, 512, 8192), b.pick(48, 256, 32));
    let mut paths = integers(n * n, 1..1000);
    let (distances, via) = (b.state(&paths)?, b.output::<u32>(n * n)?);
    let relax = b.kernel(source!("floyd_warshall"), "relax", &[&distances, &via, &int(n)])?;
    b.time(|| {
        (0..steps).try_for_each(|k| {
            relax.set(3, &int(k))?;
            b.launch(&relax, &[n, n], &[16, 16])
        })
    })?;
    for k in 0..steps {
        let onward = paths[k * n..][..n].to_vec();
        for row in paths.chunks_mut(n) {
            let first = row[k];
            row.iter_mut().zip(&onward).for_each(|(path, rest)| *path = (first + rest).min(*path));
        }
    }
    b.check_equal(&distances, |i| paths[i])
}

fn lattice_boltzmann(b: &Bench) -> Result<()> {
    const SPEEDS: [[isize; 2]; 9] =
        [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];
    let (width, height, omega) = (b.pick(131, 1500, 8000), b.pick(77, 1000, 6000), 1.2);
    let cells = width * height;
    let fluid = reals(9 * cells, 0.05..0.15);
    let walls: Vec<u8> =
        (0..cells).map(|i| u8::from(i % width % 97 < 9 && i / width % 61 < 9)).collect();
    let (input, solid, out) = (b.input(&fluid)?, b.input(&walls)?, b.output::<f32>(9 * cells)?);
    let advance = b.kernel(
        source!("lattice_boltzmann"),
        "advance",
        &[&input, &out, &solid, &int(width), &int(height), &(omega as f32)],
    )?;
    b.time_launch(&advance, &[width, height], &[64, 4])?;
    b.check_near(&out, 1e-5, |i| {
        let (k, cell) = (i / cells, i % cells);
        let back = |at: usize, by: isize, size: usize| (at + size).wrapping_add_signed(-by) % size;
        let f: [f64; 9] = std::array::from_fn(|k| {
            let from = back(cell / width, SPEEDS[k][1], height) * width
                + back(cell % width, SPEEDS[k][0], width);
            fluid[k * cells + from].into()
        });
        if walls[cell] == 1 {
            return f[[0, 3, 4, 1, 2, 7, 8, 5, 6][k]];
        }
        let density: f64 = f.iter().sum();
        let [ux, uy] =
            [0, 1].map(|axis| (0..9).map(|k| SPEEDS[k][axis] as f64 * f[k]).sum::<f64>() / density);
        let u = 3.0 * (SPEEDS[k][0] as f64 * ux + SPEEDS[k][1] as f64 * uy);
        let weight = [4.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0][k.div_ceil(4)];
        f[k] + omega
            * (weight * density * (1.0 + u + 0.5 * u * u - 1.5 * (ux * ux + uy * uy)) - f[k])
    })
}

fn layer_norm(b: &Bench) -> Result<()> {
    let (rows, columns, lanes) = (b.pick(41, 6000, 150_000), 768, 64);
    let (values, gains) = (reals(rows * columns, -2.0..3.0), reals(columns, 0.5..1.5));
    let (input, gain, out) = (b.input(&values)?, b.input(&gains)?, b.output::<f32>(values.len())?);
    let kernel = b.kernel(
        source!("layer_norm"),
        "layer_norm",
        &[&input, &gain, &out, &int(columns / 4), &Local(8 * lanes)],
    )?;
    b.time_launch(&kernel, &[rows * lanes], &[lanes])?;
    b.check(&out, 2000, |i, got| {
        let row = values[i / columns * columns..][..columns].iter().map(|&value| f64::from(value));
        let mean = row.clone().sum::<f64>() / columns as f64;
        let variance = row.map(|value| (value - mean).powi(2)).sum::<f64>() / columns as f64;
        let v = (f64::from(values[i]) - mean) / (variance + 1e-5).sqrt()
            * f64::from(gains[i % columns]);
        expect_near(i, got, 0.5 * v * (1.0 + (0.7978846 * (v + 0.044715 * v.powi(3))).tanh()), 1e-5)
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

fn monte_carlo(b: &Bench) -> Result<()> {
    let (paths, steps, seed) = (b.pick(768, 65_536, 8_388_608), 48u32, fastrand::u32(..));
    let (drift, noise) = (0.001f32, 0.03f32);
    let out = b.output::<f32>(paths)?;
    let simulate =
        b.kernel(source!("monte_carlo"), "simulate", &[&out, &seed, &steps, &drift, &noise])?;
    b.time_launch(&simulate, &[paths], &[128])?;
    b.check(&out, 2000, |path, got| {
        let (mut price, mut sum) = (1.0, 0.0);
        for step in 0..steps {
            let random = (0..10u32).fold([path as u32, step], |[x, y], round| {
                let product = u64::from(x) * 0xd256_d193;
                [
                    (product >> 32) as u32 ^ seed.wrapping_add(round.wrapping_mul(0x9e37_79b9)) ^ y,
                    product as u32,
                ]
            });
            let [u, v] = random.map(|word| (f64::from(word >> 9) + 0.5) / f64::from(1 << 23));
            price *= (f64::from(drift)
                + f64::from(noise) * (-2.0 * u.ln()).sqrt() * (TAU * v).cos())
            .exp();
            sum += price;
        }
        expect_near(path, got, (sum / f64::from(steps) - 1.0).max(0.0), 5e-5)
    })
}

fn radix_split(b: &Bench) -> Result<()> {
    const GROUP: usize = 256;
    let n = GROUP * b.pick(31, 6000, 250_000);
    let keys = bits::<u32>(n);
    let (input, out) = (b.input(&keys)?, b.output::<u32>(n)?);
    b.time_launch(
        &b.kernel(source!("radix_split"), "sort_blocks", &[&input, &out])?,
        &[n],
        &[GROUP],
    )?;
    b.check(&out, 2000, |i, got| {
        let mut block = keys[i / GROUP * GROUP..][..GROUP].to_vec();
        block.sort_by_key(|key| key % 16);
        expect_equal(i, got, block[i % GROUP])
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
