//! Workloads written for GPUs, over one-dimensional ranges.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use anyhow::Result;
use ferrule_client::Local;

use super::{Cases, add, source};
use crate::bench::*;

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels": bitonic_sort black_scholes colour_convert fft histogram kmeans nbody);
    add!(cases, "kernels": reduce scan sha256 softmax spmv triad);
}

fn bitonic_sort(b: &Bench) -> Result<()> {
    let levels = b.pick(11, 18, 24);
    let mut values = bits::<u32>(1 << levels);
    let keys = b.state(&values)?;
    let step = b.build(source!("bitonic_sort"), "")?.kernel("bitonic_step", &[])?;
    b.time(|| {
        for run in 1..=levels {
            for gap in (0..run).rev() {
                step.set_all(&[&keys, &(1u32 << run), &(1u32 << gap)])?;
                b.launch(&step, &[keys.count() / 2], &[])?;
            }
        }
        Ok(())
    })?;
    values.sort_unstable();
    b.check_equal(&keys, |i| values[i])
}

pub fn black_scholes(b: &Bench) -> Result<()> {
    let (n, rate, volatility) = (b.pick(15_015, 3_000_000, 48_000_000), 0.03, 0.25);
    let [spot, strike, years] = [10.0..100.0, 10.0..100.0, 0.25..8.0].map(|range| reals(n, range));
    let (s, k, t) = (b.input(&spot)?, b.input(&strike)?, b.input(&years)?);
    let (call, put) = (b.output::<f32>(n)?, b.output::<f32>(n)?);
    let (r, v) = (rate as f32, volatility as f32);
    let price = b.kernel(source!("black_scholes"), "price", &[&s, &k, &t, &call, &put, &r, &v])?;
    b.time_launch(&price, &[n], &[])?;

    let prices = |i: usize| {
        let cdf = |x: f64| 0.5 * libm::erfc(-x * FRAC_1_SQRT_2);
        let [s, k, t] = [spot[i], strike[i], years[i]].map(f64::from);
        let (spread, discounted) = (volatility * t.sqrt(), k * (-rate * t).exp());
        let d1 = (s / discounted).ln() / spread + spread / 2.0;
        let call = s * cdf(d1) - discounted * cdf(d1 - spread);
        (call, call - s + discounted)
    };
    b.check_near(&call, 3e-4, |i| prices(i).0)?;
    b.check_near(&put, 3e-4, |i| prices(i).1)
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

fn histogram(b: &Bench) -> Result<()> {
    let n = b.pick(100_003, 16_000_000, 256_000_000);
    // Peaked, like the grey levels of a photo.
    let samples: Vec<u8> = bits::<[u8; 2]>(n).iter().map(|[x, y]| x.midpoint(*y)).collect();
    let mut counts = [0u32; 256];
    let (input, bins) = (b.input(&samples)?, b.state(&counts)?);
    let histogram = b.kernel(source!("histogram"), "histogram", &[&input, &int(n), &bins])?;
    b.time_launch(&histogram, &[n / 32], &[256])?;
    samples.iter().for_each(|&sample| counts[usize::from(sample)] += 1);
    b.check_equal(&bins, |i| counts[i])
}

fn kmeans(b: &Bench) -> Result<()> {
    let (n, clusters, axes) = (b.pick(3001, 400_000, 6_000_000), 24, 18);
    let (points, centres) = (reals(n * axes, 0.0..1.0), reals(clusters * axes, 0.0..1.0));
    let (p, c, labels) = (b.input(&points)?, b.input(&centres)?, b.output::<u32>(n)?);
    let assign = b.kernel(
        source!("kmeans"),
        "assign",
        &[&p, &c, &labels, &int(n), &int(clusters), &int(axes)],
    )?;
    b.time_launch(&assign, &[n], &[256])?;
    b.check(&labels, n, |i, got| {
        let squared = |k: usize| -> f64 {
            (0..axes).map(|d| f64::from(points[d * n + i] - centres[k * axes + d]).powi(2)).sum()
        };
        let nearest = (0..clusters).map(squared).fold(f64::MAX, f64::min);
        expect_equal(i, (got as usize) < clusters, true)?;
        expect_near(i, squared(got as usize), nearest, 1e-5)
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

/// The counts that are left after each pass that turns `span` elements into one.
fn passes(count: usize, span: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(count), move |&left| (left > 1).then(|| left.div_ceil(span))).skip(1)
}

pub fn reduce(b: &Bench) -> Result<()> {
    let (n, lanes) = (b.pick(100_003, 12_000_000, 128_000_000), 256);
    let values = reals(n, 0.0..1.0);
    let mut levels = vec![b.input(&values)?];
    for count in passes(n, 2 * lanes) {
        levels.push(b.output(count)?);
    }
    let reduce = b.kernel(source!("reduce"), "reduce", &[])?;
    b.time(|| {
        levels.windows(2).try_for_each(|pair| {
            let count = pair[0].count();
            reduce.set_all(&[&pair[0], &pair[1], &int(count), &Local(4 * lanes)])?;
            b.launch(&reduce, &[count.div_ceil(2)], &[lanes])
        })
    })?;
    b.check_near(&levels[levels.len() - 1], 2e-6, |_| values.iter().copied().map(f64::from).sum())
}

fn scan(b: &Bench) -> Result<()> {
    let (n, block) = (b.pick(50_021, 5_000_000, 64_000_000), 512);
    let values = bits::<u32>(n);
    let (mut inputs, mut sums) = (vec![b.input(&values)?], Vec::new());
    for count in passes(n, block) {
        sums.push(b.output::<u32>(inputs[inputs.len() - 1].count())?);
        inputs.push(b.output(count)?);
    }
    let program = b.build(source!("scan"), "")?;
    let (scan, add) = (program.kernel("scan_blocks", &[])?, program.kernel("add_offsets", &[])?);
    b.time(|| {
        for (pair, out) in inputs.windows(2).zip(&sums) {
            scan.set_all(&[&pair[0], out, &pair[1], &int(out.count())])?;
            b.launch(&scan, &[out.count().div_ceil(2)], &[block / 2])?;
        }
        sums.windows(2).rev().try_for_each(|pair| {
            add.set_all(&[&pair[0], &pair[1], &int(pair[0].count())])?;
            b.launch(&add, &[pair[0].count()], &[256])
        })
    })?;
    let before =
        |sum: &mut u32, value: &u32| Some(std::mem::replace(sum, sum.wrapping_add(*value)));
    let expected: Vec<u32> = values.iter().scan(0, before).collect();
    b.check_equal(&sums[0], |i| expected[i])
}

fn sha256(b: &Bench) -> Result<()> {
    let n = b.pick(3001, 500_000, 8_000_000);
    let (blocks, constants, start) = (bits::<[u32; 16]>(n), bits::<u32>(64), bits::<[u32; 8]>(1));
    let (input, k, initial) = (b.input(&blocks)?, b.input(&constants)?, b.input(&start)?);
    let digests = b.output::<[u32; 8]>(n)?;
    let compress =
        b.kernel(source!("sha256"), "compress", &[&input, &digests, &k, &initial, &int(n)])?;
    b.time_launch(&compress, &[n], &[128])?;

    let sum = |terms: &[u32]| terms.iter().fold(0u32, |sum, term| sum.wrapping_add(*term));
    let turns = |x: u32, by: &[u32]| by.iter().fold(0, |all, by| all ^ x.rotate_right(*by));
    b.check_equal(&digests, |id| {
        let mut w = blocks[id].to_vec();
        for i in 16..64 {
            let (p, q) = (w[i - 15], w[i - 2]);
            w.push(sum(&[
                w[i - 16],
                turns(p, &[7, 18]) ^ p >> 3,
                w[i - 7],
                turns(q, &[17, 19]) ^ q >> 10,
            ]));
        }
        let state = w.iter().zip(&constants).fold(start[0], |[a, b, c, d, e, f, g, h], (w, k)| {
            let t1 = sum(&[h, turns(e, &[6, 11, 25]), e & f | !e & g, *k, *w]);
            [
                sum(&[t1, turns(a, &[2, 13, 22]), a & b | a & c | b & c]),
                a,
                b,
                c,
                sum(&[d, t1]),
                e,
                f,
                g,
            ]
        });
        std::array::from_fn(|i| state[i].wrapping_add(start[0][i]))
    })
}

fn softmax(b: &Bench) -> Result<()> {
    let (rows, columns, lanes) = (b.pick(53, 6000, 100_000), b.pick(777, 1000, 1000), 128);
    let logits = reals(rows * columns, -8.0..8.0);
    let (input, out) = (b.input(&logits)?, b.output::<f32>(logits.len())?);
    let softmax = b.kernel(source!("softmax"), "softmax", &[&input, &out, &int(columns)])?;
    b.time_launch(&softmax, &[rows * lanes], &[lanes])?;
    b.check(&out, 1000, |i, got| {
        let row = &logits[i / columns * columns..][..columns];
        let inverse: f64 =
            row.iter().map(|&logit| (f64::from(logit) - f64::from(logits[i])).exp()).sum();
        expect_near(i, f64::from(got) * inverse, 1.0, 1e-5)
    })
}

fn spmv(b: &Bench) -> Result<()> {
    let (rows, band) = (b.pick(8009, 1_200_000, 5_000_000), 4000);
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..rows {
        let first = int(row.saturating_sub(band / 2).min(rows - band));
        let longest = if fastrand::u8(..50) == 0 { 200 } else { 28 };
        columns.extend(integers(fastrand::usize(..longest), first..first + int(band)));
        starts.push(int(columns.len()));
    }
    let (values, vector) = (reals(columns.len(), -1.0..1.0), reals(rows, -1.0..1.0));
    let (s, c, v, x) =
        (b.input(&starts)?, b.input(&columns)?, b.input(&values)?, b.input(&vector)?);
    let y = b.output::<f32>(rows)?;
    b.time_launch(
        &b.kernel(source!("spmv"), "spmv", &[&s, &c, &v, &x, &y, &int(rows)])?,
        &[rows],
        &[128],
    )?;
    b.check_near(&y, 5e-5, |row| {
        let entries = starts[row] as usize..starts[row + 1] as usize;
        entries.map(|i| f64::from(values[i]) * f64::from(vector[columns[i] as usize])).sum()
    })
}

fn triad(b: &Bench) -> Result<()> {
    let n = b.pick(100_005, 32_000_000, 128_000_000);
    let (left, right) = (reals(n, -1.0..1.0), reals(n, -1.0..1.0));
    let (x, y, out) = (b.input(&left)?, b.input(&right)?, b.output::<f32>(n)?);
    b.time_launch(&b.kernel(source!("triad"), "triad", &[&out, &x, &y, &3f32])?, &[n], &[])?;
    b.check_near(&out, 1e-6, |i| f64::from(left[i] + 3.0 * right[i]))
}
