//! Explicit conversions, in every rounding mode.

use super::row::{Kind, Row};
use super::scalar::Scalar::{self, *};
use super::scalar::{Number, REALS};

/// Each mode's suffix, and how it makes a real whole.
type Mode = (&'static str, fn(f64) -> f64);

const MODES: [Mode; 4] = [
    ("_rte", f64::round_ties_even),
    ("_rtz", f64::trunc),
    ("_rtp", f64::ceil),
    ("_rtn", f64::floor),
];

fn row(
    to: Kind,
    suffix: &str,
    from: &'static [Scalar],
    convert: impl Fn(Number) -> Number + 'static,
) -> Row {
    let expression = format!("convert_{}{{N}}{suffix}(a)", to(Int).name());
    Row::of_components(&expression, from, move |_, [x]| Some(convert(x)))
        .gives(to)
        .mostly(-7e4..=7e4)
}

#[test]
fn to_integers() {
    let kinds: [Kind; 8] =
        [|_| Char, |_| Uchar, |_| Short, |_| Ushort, |_| Int, |_| Uint, |_| Long, |_| Ulong];
    let mut rows = Vec::new();
    for (turn, to) in kinds.into_iter().enumerate() {
        let (least, greatest) = to(Int).limits();
        let saturate = move |x: i128| Number::Integer(x.clamp(least, greatest));
        rows.push(row(to, "_sat", &[Char, Uint, Long, Ulong], move |x| saturate(x.integer())));
        for (index, (suffix, round)) in MODES.into_iter().enumerate() {
            let from = &REALS[(turn + index) % 3..][..1];
            rows.push(row(to, &format!("_sat{suffix}"), from, move |x| {
                saturate(round(x.real()) as i128)
            }));
        }
        rows.push(row(to, "", &[Float], |x| Number::Integer(x.real() as i128)).within(0.0..=127.));
    }
    super::check(&rows);
}

#[test]
fn to_reals() {
    let kinds: [(Kind, &[Scalar]); 3] = [
        (|_| Half, &[Short, Ulong, Float, Double]),
        (|_| Float, &[Int, Uint, Long, Ulong, Double]),
        (|_| Double, &[Long, Ulong, Half]),
    ];
    let rows = kinds.iter().flat_map(|&(to, from)| {
        MODES.map(|mode| row(to, mode.0, from, move |x| Number::Real(rounded(to(Int), mode, x))))
    });
    super::check(&rows.collect::<Vec<_>>());
}

fn rounded(to: Scalar, (suffix, round): Mode, x: Number) -> f64 {
    let result = match x {
        Number::Real(x) if !x.is_finite() => return x,
        // A quotient that would vanish must still round away from zero.
        Number::Real(x) if x != 0. && x.abs() < to.ulp(0.) / 4. => {
            round(0.25f64.copysign(x)) * to.ulp(0.)
        }
        Number::Real(x) => round(x / to.ulp(x)) * to.ulp(x),
        // An `f64` holds the last kept bit and all that is dropped.
        Number::Integer(x) => {
            let digits = 128 - x.abs().leading_zeros() as i32;
            let step = 1i128 << (digits - to.format().0 - 1).max(0);
            let rest = x % (2 * step);
            (x - rest + round(rest as f64 / step as f64) as i128 * step) as f64
        }
    };
    let greatest = (2. - to.ulp(1.)) * f64::from(to.format().1).exp2();
    let overflows = suffix == "_rte" || round(0.5f64.copysign(result)) != 0.;
    if overflows { result } else { result.clamp(-greatest, greatest) }
}
