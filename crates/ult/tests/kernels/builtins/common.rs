//! The common and the geometric functions.

use super::row::Row;
use super::scalar::{Number, REALS, Scalar};

#[test]
fn common() {
    let finite = |x: f64, y: f64| x.is_finite() && y.is_finite();
    let smoothstep = |_, [low, high, x]: [f64; 3]| {
        let t = ((x - low) / (high - low)).clamp(0., 1.);
        (low < high).then_some(t * t * (3. - 2. * t))
    };
    super::check(&[
        Row::typed_real("max", move |_, [x, y]| finite(x, y).then_some(x.max(y))).at_scale(0.),
        Row::typed_real("min", move |_, [x, y]| finite(x, y).then_some(x.min(y))).at_scale(0.),
        Row::typed_real("clamp", |_, [x, a, b]| (a <= b).then_some(x.max(a).min(b))).at_scale(0.),
        Row::real("clamp(a, (T)-1, (T)2)", |[x]| if x.is_nan() { -1. } else { x.clamp(-1., 2.) }),
        Row::real("degrees", |[x]| x.to_degrees()).ulps(2., 2.),
        Row::real("radians", |[x]| x.to_radians()).ulps(2., 2.),
        Row::real("sign", |[x]| if x.is_nan() { 0. } else { (x.abs().ceil().min(1.)).copysign(x) }),
        Row::real("step", |[edge, x]| if x < edge { 0. } else { 1. }),
        Row::real("mix", |[x, y, a]| x + (y - x) * a).within(0.0..=1.).ulps(2., 2.).at_scale(1.),
        Row::typed_real("smoothstep", smoothstep).within(-10.0..=10.).ulps(4., 2.).at_scale(1.),
    ]);
}

#[test]
fn geometric() {
    let dot = |[a, b]: [Vec<f64>; 2]| vec![a.iter().zip(b).map(|(a, b)| a * b).sum()];
    let cross = |[a, b]: [Vec<f64>; 2]| {
        let component = |i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
        (0..a.len()).map(|i| if i < 3 { component(i) } else { 0. }).collect()
    };
    let norm = |[p]: [Vec<f64>; 1]| vec![length(&p)];
    let distance = |[a, b]: [Vec<f64>; 2]| {
        vec![length(&a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>())]
    };
    let fast = |row: Row| row.types(&[Scalar::Float]).within(1e-6..=10.).ulps(8192., 0.);
    super::check(&[
        row("dot", dot).reducing().within(-1.0..=1.).ulps(7., 7.).at_scale(1.),
        row("cross", cross).widths(&[3, 4]).within(-1.0..=1.).ulps(3., 3.).at_scale(1.),
        row("length", norm).reducing().ulps(3., 0.75),
        row("distance", distance).reducing().ulps(4., 2.),
        row("normalize", normalize).ulps(4., 2.),
        fast(row("fast_length", norm).reducing()),
        fast(row("fast_distance", distance).reducing()),
        fast(row("fast_normalize", normalize)),
    ]);
}

fn row<const N: usize>(name: &str, reference: fn([Vec<f64>; N]) -> Vec<f64>) -> Row {
    let reference = move |_, operands: [&[Number]; N]| {
        let result = reference(operands.map(|p| p.iter().map(|x| x.real()).collect()));
        result.into_iter().map(|x| Some(Number::Real(x))).collect()
    };
    Row::of_vectors(name, REALS, reference).widths(&[1, 2, 3, 4])
}

fn length(p: &[f64]) -> f64 {
    let (unit, scaled) = factor_out_magnitude(p);
    scaled.iter().map(|x| x * x).sum::<f64>().sqrt() * unit
}

fn normalize([mut p]: [Vec<f64>; 1]) -> Vec<f64> {
    if p.iter().any(|x| x.is_infinite()) {
        p = p.iter().map(|x| if x.is_infinite() { x.signum() } else { 0. * x }).collect();
    }
    let (_, scaled) = factor_out_magnitude(&p);
    let length = length(&scaled);
    if length == 0. { p } else { scaled.iter().map(|x| x / length).collect() }
}

/// A power of two, and `p` divided by it, whose squares `f64` can hold.
fn factor_out_magnitude(p: &[f64]) -> (f64, Vec<f64>) {
    let greatest = p.iter().fold(0., |greatest, x| x.abs().max(greatest));
    let unit = greatest.log2().floor().clamp(-1000., 1000.).exp2();
    (unit, p.iter().map(|x| x / unit).collect())
}
