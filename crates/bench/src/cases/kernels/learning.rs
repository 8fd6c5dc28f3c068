//! Machine learning.

use anyhow::Result;
use ferrule_client::Local;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/learning": attention kmeans layer_norm softmax);
}

fn attention(b: &Bench) -> Result<()> {
    const DEPTH: usize = 32;
    let (length, heads) = (b.pick(64, 1024, 4096), b.pick(3, 8, 64));
    let [queries, keys, values] = [(); 3].map(|()| reals(heads * length * DEPTH, -1.0..1.0));
    let (q, k, v, out) =
        (b.input(&queries)?, b.input(&keys)?, b.input(&values)?, b.output::<f32>(keys.len())?);
    let attend = b.kernel(source!("attention"), "attend", &[&q, &k, &v, &out, &int(length)])?;
    b.time_launch(&attend, &[length, heads], &[64, 1])?;
    b.check(&out, 200, |i, got| {
        let (query, head) = (&queries[i / DEPTH * DEPTH..][..DEPTH], i / (length * DEPTH) * length);
        let (mut sum, mut total) = (0.0, 0.0);
        for row in (head..head + length).map(|row| row * DEPTH) {
            let weight =
                query.iter().zip(&keys[row..]).map(|(q, k)| f64::from(q * k)).sum::<f64>().exp();
            sum += weight * f64::from(values[row + i % DEPTH]);
            total += weight;
        }
        expect_near(i, got, sum / total, 1e-4)
    })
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
