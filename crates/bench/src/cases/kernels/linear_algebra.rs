//! Dense and sparse linear algebra.

use anyhow::Result;

use crate::bench::*;
use crate::cases::{Cases, add, source};

pub fn register(cases: &mut Cases) {
    add!(cases, "kernels/linear_algebra": sgemm spmv transpose triad tridiagonal);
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

fn transpose(b: &Bench) -> Result<()> {
    let (width, height) = (b.pick(413, 5000, 12_000), b.pick(291, 4000, 10_000));
    let matrix = reals(width * height, -1.0..1.0);
    let (input, out) = (b.input(&matrix)?, b.output::<f32>(matrix.len())?);
    let transpose =
        b.kernel(source!("transpose"), "transpose", &[&input, &out, &int(width), &int(height)])?;
    b.time_launch(&transpose, &[width, height.div_ceil(32) * 8], &[32, 8])?;
    b.check_equal(&out, |i| matrix[i % height * width + i / height])
}

fn triad(b: &Bench) -> Result<()> {
    let n = b.pick(100_005, 32_000_000, 128_000_000);
    let (left, right) = (reals(n, -1.0..1.0), reals(n, -1.0..1.0));
    let (x, y, out) = (b.input(&left)?, b.input(&right)?, b.output::<f32>(n)?);
    b.time_launch(&b.kernel(source!("triad"), "triad", &[&out, &x, &y, &3f32])?, &[n], &[])?;
    b.check_near(&out, 1e-6, |i| f64::from(left[i] + 3.0 * right[i]))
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
