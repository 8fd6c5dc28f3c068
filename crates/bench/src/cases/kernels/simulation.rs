//! Particles and grids.

use anyhow::Result;
use ferrule_client::Local;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/simulation": lattice_boltzmann lennard_jones life);
    add!(cases, "kernels/simulation": nbody stencil_2d stencil_3d);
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

fn lennard_jones(b: &Bench) -> Result<()> {
    let (n, count, cutoff) = (b.pick(1009, 150_001, 4_000_037), 64, 3f32);
    // On a lattice, so that no distance is within rounding of the cutoff.
    let places: Vec<f32> =
        integers(4 * n, 0..6).into_iter().map(|step| step as f32 * 0.375).collect();
    let lists: Vec<u32> =
        (0..count * n).map(|i| ((i + fastrand::usize(..1000)) % n) as u32).collect();
    let (positions, neighbours, out) =
        (b.input(&places)?, b.input(&lists)?, b.output::<f32>(4 * n)?);
    let kernel = b.kernel(
        source!("lennard_jones"),
        "forces",
        &[&positions, &neighbours, &out, &int(n), &int(count), &cutoff],
    )?;
    b.time_launch(&kernel, &[n], &[128])?;
    b.check_near(&out, 1e-4, |i| {
        let forces = lists[i / 4..].iter().step_by(n).map(|&other| {
            let d = [0, 1, 2].map(|axis| {
                f64::from(places[i / 4 * 4 + axis] - places[4 * other as usize + axis])
            });
            let squared = d.iter().map(|d| d * d).sum::<f64>() + 0.5;
            let strength = if squared < cutoff.into() {
                1.5 * squared.powi(-7) - 2.0 * squared.powi(-4)
            } else {
                0.0
            };
            d.get(i % 4).unwrap_or(&0.0) * strength
        });
        forces.sum()
    })
}

fn life(b: &Bench) -> Result<()> {
    let (width, height) = (b.pick(259, 4000, 14_000), b.pick(171, 3000, 10_000));
    let cells = integers(width * height, 0..2);
    let (input, out) = (b.input(&cells)?, b.output::<i32>(cells.len())?);
    let generation =
        b.kernel(source!("life"), "generation", &[&input, &out, &int(width), &int(height)])?;
    b.time_launch(&generation, &[width, height], &[16, 16])?;
    b.check_equal(&out, |i| {
        let cell = |k: usize| {
            cells[(i / width + height + k / 3 - 1) % height * width
                + (i + width + k % 3 - 1) % width]
        };
        let all: i32 = (0..9).map(cell).sum();
        i32::from(all == 3 || all == 4 && cells[i] == 1)
    })
}

pub fn nbody(b: &Bench) -> Result<()> {
    let (n, lanes, softening) = (b.pick(501, 7000, 200_000), 128, 0.01f32);
    let bodies = reals(4 * n, 0.0..1.0);
    let (input, out) = (b.input(&bodies)?, b.output::<f32>(4 * n)?);
    let accelerate = b.kernel(
        source!("nbody"),
        "accelerate",
        &[&input, &out, &int(n), &softening, &Local(16 * lanes)],
    )?;
    b.time_launch(&accelerate, &[n], &[lanes])?;
    b.check(&out, 4_000_000 / n, |i, got| {
        let pulls = bodies.chunks(4).map(|other| {
            let d = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[i / 4 * 4 + axis]));
            let squared = d.iter().map(|d| d * d).sum::<f64>() + f64::from(softening);
            d.get(i % 4).unwrap_or(&0.0) * f64::from(other[3]) / (squared * squared.sqrt())
        });
        expect_near(i, f64::from(got) / n as f64, pulls.sum::<f64>() / n as f64, 1e-4)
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
