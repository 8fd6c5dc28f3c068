//! The math functions, with the error bounds and special cases of the OpenCL C specification.

use std::f64::consts::PI;

use super::row::{INT, Row, SAME};
use super::scalar::{Number, REALS, Scalar};

// SAFETY: these are C's signatures, and the functions touch nothing but their arguments.
unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn tgamma(x: f64) -> f64;
    safe fn lgamma_r(x: f64, sign: &mut i32) -> f64;
    safe fn remainder(x: f64, y: f64) -> f64;
    safe fn frexp(x: f64, exponent: &mut i32) -> f64;
    safe fn ldexp(x: f64, exponent: i32) -> f64;
    safe fn logb(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

#[test]
fn exponentials_and_logarithms() {
    super::check(&[
        Row::real("exp", |[x]| x.exp()).ulps(3., 2.).mostly(-110.0..=90.),
        Row::real("exp2", |[x]| x.exp2()).ulps(3., 2.).mostly(-155.0..=130.),
        Row::real("exp10", |[x]| 10f64.powf(x)).ulps(3., 2.).mostly(-47.0..=40.),
        Row::real("exp", |[x]| x.exp()).ulps(3., 2.).mostly(-750.0..=710.).types(&[Scalar::Double]),
        Row::real("expm1", |[x]| x.exp_m1()).ulps(3., 2.),
        Row::real("log", |[x]| x.ln()).ulps(3., 2.).mostly(0.0..=4.),
        Row::real("log2", |[x]| x.log2()).ulps(3., 2.).mostly(0.0..=4.),
        Row::real("log10", |[x]| x.log10()).ulps(3., 2.).mostly(0.0..=4.),
        Row::real("log1p", |[x]| x.ln_1p()).ulps(2., 2.).mostly(-1.0..=3.),
    ]);
}

#[test]
fn powers_and_roots() {
    super::check(&[
        Row::real("pow", |[x, y]| x.powf(y)).ulps(16., 4.),
        Row::real("pow", |[x, y]| x.powf(y))
            .ulps(16., 4.)
            .operand(0, SAME, 0.6..=1.5)
            .operand(1, SAME, -2e3..=2e3)
            .widths(&[1]),
        Row::real("pow(a, (T)-3)", |[x]| x.powf(-3.)).ulps(16., 4.).widths(&[1]),
        Row::real("powr", |[x, y]| powr(x, y)).ulps(16., 4.).mostly(0.0..=30.),
        Row::real("pown", |[x, n]| x.powf(n)).ulps(16., 4.).operand(1, INT, -40.0..=40.),
        Row::real("rootn", |[x, n]| rootn(x, n)).ulps(16., 4.).operand(1, INT, -9.0..=9.),
        Row::real("sqrt", |[x]| x.sqrt()),
        Row::real("rsqrt", |[x]| 1. / x.sqrt()).ulps(2., 1.).mostly(0.0..=4.),
        Row::real("cbrt", |[x]| x.cbrt()).ulps(2., 2.),
        Row::real("hypot", |[x, y]| x.hypot(y)).ulps(4., 2.),
    ]);
}

#[test]
fn trigonometric() {
    super::check(&[
        Row::real("sin", |[x]| x.sin()).ulps(4., 2.).mostly(-1e6..=1e6),
        Row::real("sin", |[x]| x.sin()).ulps(4., 2.).mostly(0.0..=1e13).widths(&[1]),
        Row::real("half_cos", |[_]| 0.)
            .within(0.0..=1e30)
            .types(&[Scalar::Float])
            .ulps(1. / f64::from(f32::EPSILON), 0.)
            .at_scale(1.),
        Row::real("cos", |[x]| x.cos()).ulps(4., 2.).mostly(-1e6..=1e6),
        Row::real("tan", |[x]| x.tan()).ulps(5., 2.).mostly(-1e6..=1e6),
        Row::real("sincos(a, &out)", |[x]| x.sin()).ulps(4., 2.),
        Row::real("sincos(a, &out), out", |[x]| x.cos()).ulps(4., 2.),
        Row::real("sinpi", |[x]| sinpi(x)).ulps(4., 2.),
        Row::real("cospi", |[x]| cospi(x)).ulps(4., 2.),
        Row::real("tanpi", |[x]| sinpi(x) / cospi(x)).ulps(6., 2.),
    ]);
}

#[test]
fn inverse_trigonometric() {
    super::check(&[
        Row::real("asin", |[x]| x.asin()).ulps(4., 2.).mostly(-1.0..=1.),
        Row::real("acos", |[x]| x.acos()).ulps(4., 2.).mostly(-1.0..=1.),
        Row::real("atan", |[x]| x.atan()).ulps(5., 2.),
        Row::real("atan2", |[y, x]| y.atan2(x)).ulps(6., 2.),
        Row::real("asinpi", |[x]| x.asin() / PI).ulps(5., 2.).mostly(-1.0..=1.),
        Row::real("acospi", |[x]| x.acos() / PI).ulps(5., 2.).mostly(-1.0..=1.),
        Row::real("atanpi", |[x]| x.atan() / PI).ulps(5., 2.),
        Row::real("atan2pi", |[y, x]| y.atan2(x) / PI).ulps(6., 2.),
    ]);
}

#[test]
fn hyperbolic() {
    super::check(&[
        Row::real("sinh", |[x]| x.sinh()).ulps(4., 2.).mostly(-90.0..=90.),
        Row::real("cosh", |[x]| x.cosh()).ulps(4., 2.).mostly(-90.0..=90.),
        Row::real("tanh", |[x]| x.tanh()).ulps(5., 2.),
        Row::real("asinh", |[x]| asinh(x)).ulps(4., 2.),
        Row::real("acosh", |[x]| acosh(x)).ulps(4., 2.).mostly(1.0..=3.),
        Row::real("atanh", |[x]| atanh(x)).ulps(5., 2.).mostly(-1.0..=1.),
    ]);
}

#[test]
fn error_and_gamma() {
    let sign_of_gamma = |_, [x]: [f64; 1]| {
        let mut sign = 0;
        lgamma_r(x, &mut sign);
        x.is_finite().then_some(if x <= 0. && x.fract() == 0. { 0. } else { sign.into() })
    };
    super::check(&[
        Row::real("erf", |[x]| erf(x)).ulps(16., 4.).mostly(-6.0..=6.),
        Row::real("erfc", |[x]| erfc(x)).ulps(16., 4.).mostly(-4.0..=28.),
        Row::real("tgamma", |[x]| tgamma(x)).ulps(16., 4.).mostly(-45.0..=40.),
        // The specification sets no bound.
        Row::real("lgamma", |[x]| lgamma_r(x, &mut 0)).ulps(16., 4.).at_scale(8.),
        Row::typed_real("lgamma_r(a, &out_int), out_int", sign_of_gamma).gives(INT),
    ]);
}

#[test]
fn rounding_and_remainders() {
    let fract = |ty: Scalar, [x]: [f64; 1]| {
        let part = (x - x.floor()).clamp(0., 1. - ty.ulp(0.5));
        Some(if x == 0. || x.is_infinite() { 0f64.copysign(x) } else { part })
    };
    let fractional = |[x]: [f64; 1]| if x.is_infinite() { 0. } else { x.fract() }.copysign(x);
    super::check(&[
        Row::real("floor", |[x]| x.floor()),
        Row::real("ceil", |[x]| x.ceil()),
        Row::real("trunc", |[x]| x.trunc()),
        Row::real("rint", |[x]| x.round_ties_even()),
        Row::real("round", |[x]| x.round()),
        Row::typed_real("fract(a, &out)", fract),
        Row::real("fract(a, &out), out", |[x]| x.floor()),
        Row::real("modf(a, &out)", fractional),
        Row::real("modf(a, &out), out", |[x]| x.trunc()),
        Row::real("fmod", |[x, y]| x % y),
        Row::real("remainder", |[x, y]| remainder(x, y)),
        Row::real("remquo(a, b, &out_int)", |[x, y]| remainder(x, y)),
        Row::typed_real("remquo(a, b, &out_int), out_int", |_, [x, y]| low_quotient(x, y))
            .gives(INT),
    ]);
}

#[test]
fn representation() {
    let exponent = |[x]: [f64; 1]| {
        let mut exponent = 0;
        frexp(x, &mut exponent);
        exponent.into()
    };
    let ilogb = |[x]: [f64; 1]| logb(x).min(i32::MAX.into()).max(i32::MIN.into());
    let next = |ty: Scalar, [from, to]: [Number; 2]| {
        let (x, y) = (from.real(), to.real());
        Some(match () {
            _ if x == y || y.is_nan() => to,
            _ if x.is_nan() => from,
            _ if x == 0. => Number::Real(ty.ulp(0.).copysign(y)),
            _ if (x < y) == (x > 0.) => ty.decode(ty.encode(from) + 1),
            _ => ty.decode(ty.encode(from) - 1),
        })
    };
    super::check(&[
        Row::real("fabs", |[x]| x.abs()),
        Row::real("copysign", |[x, y]| x.copysign(y)),
        Row::real("frexp(a, &out_int)", |[x]| frexp(x, &mut 0)),
        Row::real("frexp(a, &out_int), out_int", exponent).gives(INT),
        Row::real("ilogb", ilogb).gives(INT),
        Row::real("logb", |[x]| logb(x)),
        Row::real("ldexp", |[x, n]| ldexp(x, n as i32)).operand(1, INT, -300.0..=300.),
        Row::real("nan", |[_]| f64::NAN).operand(0, Scalar::unsigned, 0.0..=100.),
        Row::of_components("nextafter", REALS, next),
    ]);
}

#[test]
fn arithmetic() {
    let fma = |ty, [a, b, c]: [f64; 3]| match ty {
        Scalar::Float => Some((a as f32).mul_add(b as f32, c as f32).into()),
        _ => Some(a.mul_add(b, c)),
    };
    let by_magnitude = |x: f64, y: f64, [greater, less, tie]: [f64; 3]| match x.abs() - y.abs() {
        gap if gap > 0. => greater,
        gap if gap < 0. => less,
        _ => tie,
    };
    super::check(&[
        Row::real("a / b", |[x, y]| x / y).ulps(2.5, 1.),
        Row::real("a / b", |[x, y]| x / y).within(1e-9..=1e9),
        Row::typed_real("fma", fma),
        Row::real("mad", |[a, b, c]| a * b + c).within(-2.0..=2.).ulps(1., 1.).at_scale(4.),
        Row::real("a * b + c", |[a, b, c]| a * b + c).within(-2.0..=2.).ulps(1., 1.).at_scale(4.),
        Row::real("fdim", |[x, y]| if x <= y { 0. } else { x - y }),
        Row::real("fmax", |[x, y]| quiet(x).max(quiet(y))).at_scale(0.),
        Row::real("fmin", |[x, y]| quiet(x).min(quiet(y))).at_scale(0.),
        Row::real("maxmag", move |[x, y]| by_magnitude(x, y, [x, y, quiet(x).max(quiet(y))]))
            .at_scale(0.),
        Row::real("minmag", move |[x, y]| by_magnitude(x, y, [y, x, quiet(x).min(quiet(y))]))
            .at_scale(0.),
    ]);
}

/// Both families, on normal arguments and results.
#[test]
fn half_and_native_precision() {
    let rows = |(prefix, ulps): (&str, f64)| {
        let name = |function| format!("{prefix}_{function}");
        let row = |function, reference: fn(f64) -> f64| {
            Row::real(&name(function), move |[x]| reference(x))
        };
        // `native_` promises only an absolute error near the zeros of these.
        let scale = if prefix == "native" { 1. } else { 0. };
        [
            row("exp", f64::exp).within(-80.0..=80.),
            row("exp2", f64::exp2).within(-125.0..=127.),
            row("exp10", |x| 10f64.powf(x)).within(-37.0..=38.),
            row("log", f64::ln).within(1e-30..=4.).at_scale(scale),
            row("log2", f64::log2).within(1e-30..=4.).at_scale(scale),
            row("log10", f64::log10).within(1e-30..=4.).at_scale(scale),
            row("sin", f64::sin).within(-20.0..=20.).at_scale(scale),
            row("cos", f64::cos).within(-20.0..=20.).at_scale(scale),
            row("tan", f64::tan).within(-1.4..=1.4).at_scale(scale),
            row("recip", f64::recip).within(1e-30..=4.),
            row("sqrt", f64::sqrt).within(1e-30..=4.),
            row("rsqrt", |x| 1. / x.sqrt()).within(1e-30..=4.),
            Row::real(&name("divide"), |[x, y]| x / y).within(1e-9..=4.),
            Row::real(&name("powr"), |[x, y]| x.powf(y)).within(1e-3..=4.),
        ]
        .map(|row| row.types(&[Scalar::Float]).ulps(ulps, 0.))
    };
    super::check(
        &[("half", 8192.), ("native", 512.)].into_iter().flat_map(rows).collect::<Vec<_>>(),
    );
}

#[test]
fn relaxed() {
    let near_pi = |row: Row| row.within(-PI..=PI).ulps(4096., 0.).at_scale(1.);
    let rows = [
        near_pi(Row::real("sin", |[x]| x.sin())),
        near_pi(Row::real("sincos(a, &out), out", |[x]| x.cos())),
        Row::real("exp", |[x]| x.exp()).within(-2.0..=2.).ulps(7., 0.),
        Row::real("log", |[x]| x.ln()).within(1e-9..=4.).ulps(4., 0.).at_scale(1.),
        Row::real("pow", |[x, y]| x.powf(y)).within(1e-3..=10.).ulps(8192., 0.),
    ];
    super::check_built_with("-cl-fast-relaxed-math", &rows.map(|row| row.types(&[Scalar::Float])));
}

/// The specification would allow an error here, but programs truncate these results to integers.
#[test]
fn whole_results_are_exact() {
    let whole = |row: Row, range| row.within(range).types(&[Scalar::Float, Scalar::Double]);
    super::check(&[
        whole(Row::real("exp2(rint(a))", |[x]| x.round_ties_even().exp2()), -140.0..=120.),
        whole(Row::real("log2(exp2(floor(a)))", |[x]| x.floor()), 1.0..=120.),
        whole(Row::real("log10(pown(a - a + 10, (int)a))", |[x]| x.floor()), 1.0..=10.)
            .widths(&[1]),
        whole(Row::real("pow(floor(a), floor(b))", |[x, y]| x.floor().powf(y.floor())), 0.0..=8.9),
        whole(Row::real("rsqrt(exp2(2 * floor(a)))", |[x]| (-x.floor()).exp2()), -60.0..=60.),
        whole(Row::real("sinpi(floor(a) / 2)", |[x]| sinpi(x.floor() / 2.)), -9.0..=9.),
        whole(Row::real("cospi(floor(a) / 2)", |[x]| cospi(x.floor() / 2.)), -9.0..=9.),
        whole(Row::real("cbrt(floor(a) * floor(a) * floor(a))", |[x]| x.floor()), 1.0..=250.),
        whole(Row::real("tgamma(floor(a))", |[x]| tgamma(x.floor()).round()), 1.0..=10.),
    ]);
}

fn powr(x: f64, y: f64) -> f64 {
    if (y * x.ln()).is_nan() { f64::NAN } else { x.abs().powf(y) }
}

fn rootn(x: f64, n: f64) -> f64 {
    let is_odd = n % 2. != 0.;
    if n == 0. || (x < 0. && !is_odd) {
        return f64::NAN;
    }
    // Corrects for the rounding of 1 / n, which a large logarithm would magnify.
    let (y, mut root) = (1. / n, x.abs().powf(1. / n));
    if root.is_normal() {
        root += root * (-y).mul_add(n, 1.) * y * x.abs().ln();
    }
    if is_odd { root.copysign(x) } else { root }
}

fn sinpi(x: f64) -> f64 {
    let turn = x.abs() % 2.;
    let (part, sign) = if turn < 1. { (turn, 1.) } else { (turn - 1., -1.) };
    (sign * (PI * f64::min(part, 1. - part)).sin() + 0.) * x.signum()
}

fn cospi(x: f64) -> f64 {
    sinpi(0.5 - x.abs() % 2.) + 0.
}

/// The sign and the 7 low bits of the integer nearest to `x / y`.
fn low_quotient(x: f64, y: f64) -> Option<f64> {
    if remainder(x, y).is_nan() {
        return Some(0.);
    }
    let (a, b) = (x.abs() % (128. * y.abs()), y.abs());
    let quotient = ((a - remainder(a, b)) / b).round() % 128.;
    quotient.is_finite().then_some(quotient * x.signum() * y.signum())
}

/// On Arm, Rust's `max` of a number and a signalling NaN is a NaN.
fn quiet(x: f64) -> f64 {
    if x.is_nan() { f64::NAN } else { x }
}
