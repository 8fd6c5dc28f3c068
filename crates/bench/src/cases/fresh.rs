//! Ten more workloads, of other algorithms. They show whether gains on the other groups carry over
//! to code that the compiler was not tuned on.

use std::f64::consts::PI;

use anyhow::Result;
use ferrule_client::Local;

use super::{Cases, add, source};
use crate::bench::*;

pub fn register(cases: &mut Cases) {
    add!(cases, "fresh": attention binomial breadth_first compaction dct lennard_jones life);
    add!(cases, "fresh": stereo table_cipher tridiagonal);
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

fn binomial(b: &Bench) -> Result<()> {
    let (options, leaves, log_up, p) = (b.pick(7, 2000, 200_000), 255, 0.015f32, 0.497f32);
    let spots = reals(options, 0.7..1.4);
    let (input, out, row) = (b.input(&spots)?, b.output::<f32>(options)?, Local(4 * leaves));
    let price = b.kernel(source!("binomial"), "price", &[&input, &out, &log_up, &p, &row, &row])?;
    b.time_launch(&price, &[options * leaves], &[leaves])?;
    b.check(&out, 100, |i, got| {
        let payoff = |node| {
            f64::from(spots[i]) * (f64::from(log_up) * f64::from(2 * node + 1 - int(leaves))).exp()
                - 1.0
        };
        let mut values: Vec<f64> = (0..int(leaves)).map(|node| payoff(node).max(0.0)).collect();
        while values.len() > 1 {
            values = values
                .windows(2)
                .map(|pair| pair[0] + f64::from(p) * (pair[1] - pair[0]))
                .collect();
        }
        expect_near(i, got, values[0], 1e-4)
    })
}

fn breadth_first(b: &Bench) -> Result<()> {
    let n = b.pick(5003, 600_011, 16_000_057);
    let (mut starts, mut edges) = (vec![0], Vec::new());
    for _ in 0..n {
        edges.extend(integers(fastrand::usize(2..11), 0..int(n)));
        starts.push(int(edges.len()));
    }
    let mut expected = vec![-1; n];
    expected[0] = 0;
    let (s, e, levels) = (b.input(&starts)?, b.input(&edges)?, b.state(&expected)?);
    let mut waiting = std::collections::VecDeque::from([0]);
    while let Some(vertex) = waiting.pop_front() {
        for &other in &edges[starts[vertex] as usize..starts[vertex + 1] as usize] {
            if expected[other as usize] < 0 {
                expected[other as usize] = expected[vertex] + 1;
                waiting.push_back(other as usize);
            }
        }
    }
    let depth = expected.iter().copied().fold(0, i32::max);
    let expand = b.kernel(source!("breadth_first"), "expand", &[&s, &e, &levels, &0, &int(n)])?;
    b.time(|| {
        (0..depth).try_for_each(|level| {
            expand.set(3, &level)?;
            b.launch(&expand, &[n], &[256])
        })
    })?;
    b.check_equal(&levels, |i| expected[i])
}

fn compaction(b: &Bench) -> Result<()> {
    let (n, limit) = (b.pick(50_021, 8_000_009, 128_000_003), u32::MAX / 3);
    let mut values = bits::<u32>(n);
    let (input, out, count) = (b.input(&values)?, b.output::<u32>(n)?, b.state(&[0])?);
    let keep = b.kernel(source!("compaction"), "keep", &[&input, &out, &count, &limit, &int(n)])?;
    b.time_launch(&keep, &[n], &[256])?;
    values.retain(|value| *value < limit);
    b.check_equal(&count, |_| int(values.len()))?;
    let mut got = b.queue.read(&out)?;
    got.truncate(values.len());
    got.sort_unstable();
    values.sort_unstable();
    expect_equal(0, got == values, true)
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

fn table_cipher(b: &Bench) -> Result<()> {
    let n = b.pick(3001, 500_009, 32_000_011);
    let (blocks, table, keys) = (bits::<[u32; 4]>(n), bits::<u32>(256), bits::<[u32; 4]>(11));
    let (input, t, k, out) =
        (b.input(&blocks)?, b.input(&table)?, b.input(&keys)?, b.output::<[u32; 4]>(n)?);
    b.time_launch(
        &b.kernel(source!("table_cipher"), "encrypt", &[&input, &out, &t, &k, &int(n)])?,
        &[n],
        &[256],
    )?;
    b.check_equal(&out, |i| {
        keys[1..].iter().fold([0, 1, 2, 3].map(|c| blocks[i][c] ^ keys[0][c]), |state, key| {
            let term = |c: usize, row: usize| {
                table[usize::from(state[(c + row) % 4].to_be_bytes()[row])]
                    .rotate_right(8 * row as u32)
            };
            [0, 1, 2, 3].map(|c| (0..4).fold(key[c], |all, row| all ^ term(c, row)))
        })
    })
}

fn tridiagonal(b: &Bench) -> Result<()> {
    const N: usize = 256;
    let n = N * b.pick(23, 8000, 200_000);
    // Barely dominant, as diffusion gives them, so that the couplings do not vanish at once.
    let row = |parts: &[f32]| [-parts[0], parts[0] + parts[1] + 0.01, -parts[1], parts[2] - 1.0];
    let rows: Vec<[f32; 4]> = reals(3 * n, 0.9..1.1).chunks(3).map(row).collect();
    let (input, out) = (b.input(&rows)?, b.output::<f32>(n)?);
    b.time_launch(&b.kernel(source!("tridiagonal"), "solve", &[&input, &out])?, &[n], &[N])?;
    let x = b.queue.read(&out)?;
    sample(n, 20_000).into_iter().try_for_each(|i| {
        let before = if i % N > 0 { x[i - 1] } else { 0.0 };
        let after = if i % N < N - 1 { x[i + 1] } else { 0.0 };
        expect_near(
            i,
            rows[i][0] * before + rows[i][1] * x[i] + rows[i][2] * after,
            rows[i][3].into(),
            1e-3,
        )
    })
}
