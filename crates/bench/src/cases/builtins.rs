//! Families of built-in functions: one expression of `x` and `y` for each work-item.

use std::f64::consts::PI;
use std::ops::Range;

use anyhow::Result;
use ferrule_client::{Buffer, Plain};

use super::Cases;
use crate::bench::*;

type Real = (&'static str, &'static str, Range<f32>, fn(f64, f64) -> f64);
type Integer = (&'static str, &'static str, fn(u32, u32) -> u32);

/// Run in `float` and `double`. `T` is that type, and `V` its vector of four.
#[rustfmt::skip]
const REAL: &[Real] = &[
    ("exp", "exp(x)", -10.0..10.0, |x, _| x.exp()),
    ("expm1", "expm1(x)", -3.0..3.0, |x, _| x.exp_m1()),
    ("log", "log(x)", 0.01..100.0, |x, _| x.ln()),
    ("log1p", "log1p(x)", 0.0..10.0, |x, _| x.ln_1p()),
    ("pow", "pow(x, y)", 0.1..8.0, f64::powf),
    ("pown", "pown(x, (int)y)", 0.5..8.0, |x, y| x.powi(y as i32)),
    ("sin", "sin(x)", -100.0..100.0, |x, _| x.sin()),
    ("sin_huge", "sin(x)", 1e6..1e12, |x, _| x.sin()),
    ("sinpi", "sinpi(x)", -10.0..10.0, |x, _| (PI * x).sin()),
    ("tan", "tan(x)", -10.0..10.0, |x, _| x.tan()),
    ("asin", "asin(x)", -1.0..1.0, |x, _| x.asin()),
    ("atan2", "atan2(x, y)", -10.0..10.0, f64::atan2),
    ("sinh", "sinh(x)", -5.0..5.0, |x, _| x.sinh()),
    ("tanh", "tanh(x)", -5.0..5.0, |x, _| x.tanh()),
    ("asinh", "asinh(x)", -50.0..50.0, |x, _| x.asinh()),
    ("erf", "erf(x)", -4.0..4.0, |x, _| libm::erf(x)),
    ("tgamma", "tgamma(x)", 0.1..10.0, |x, _| libm::tgamma(x)),
    ("lgamma", "lgamma(x)", 0.1..50.0, |x, _| libm::lgamma(x)),
    ("sqrt", "sqrt(x) + rsqrt(y)", 0.1..100.0, |x, y| x.sqrt() + y.sqrt().recip()),
    ("cbrt", "cbrt(x)", -100.0..100.0, |x, _| x.cbrt()),
    ("hypot", "hypot(x, y)", -100.0..100.0, f64::hypot),
    ("fmod", "fmod(100 * rint(x), y)", 1.0..20.0, |x, y| 100.0 * x.round_ties_even() % y),
    ("rounding", "floor(x) + round(y)", -100.0..100.0, |x, y| x.floor() + y.round()),
    ("exponent", "ldexp(x, ilogb(y))", 0.01..100.0, |x, y| x * y.log2().floor().exp2()),
    ("common", "mix(x, clamp(y, (T)0, (T)1), smoothstep((T)0, (T)2, x))", 0.0..2.0,
        |x, y| x + (y.min(1.0) - x) * x * x / 4.0 * (3.0 - x)),
    ("geometric", "length(cross(normalize((V)(x, y, 1, 0)), (V)(0, 0, 1, 0)))", -4.0..4.0,
        |x, y| x.hypot(y) / x.hypot(y).hypot(1.0)),
    ("relational", "isnormal(x) && isless(x, y) ? copysign(x, y) : fmax(x, y)", -4.0..4.0,
        |x, y| if x.is_normal() && x < y { x.copysign(y) } else { x.max(y) }),
    ("convert", "convert_short_sat_rte(x) + convert_int_rtn(y)", -5e4..5e4,
        |x, y| f64::from(x.round_ties_even() as i16) + y.floor()),
];

/// Run in `float` alone, to the low precision that these promise.
#[rustfmt::skip]
const ROUGH: &[Real] = &[
    ("native", "native_exp(x) * native_sin(y) + native_log(x)", 0.1..3.0, |x, y| x.exp() * y.sin() + x.ln()),
    ("half_prefix", "half_powr(x, y) + half_rsqrt(x)", 0.1..3.0, |x, y| x.powf(y) + x.sqrt().recip()),
    ("half_storage", "(vstore_half(x, 0, (half*)&word), vload_half(0, (half*)&word))", -9.0..9.0, |x, _| x),
];

/// Run with `x` and `y` converted to `half`.
#[rustfmt::skip]
const HALF: &[Real] = &[
    ("polynomial", "((((x * 0.25h + y) * x + 0.5h) * x + y) * x + 1) * x + y", 0.0..1.0,
        |x, y| ((((x * 0.25 + y) * x + 0.5) * x + y) * x + 1.0) * x + y),
    ("vector", "dot((half4)(x, y, x, y) * x + y, (half4)(y, y, x, 1))", 0.0..1.0,
        |x, y| (x * x + y) * (x + y) + (x * y + y) * (y + 1.0)),
    ("divide", "x / y + sqrt(x)", 0.5..4.0, |x, y| x / y + x.sqrt()),
    ("exp", "exp(x) + log(y)", 1.0..3.0, |x, y| x.exp() + y.ln()),
    ("tanh", "tanh(x) + sin(y)", -2.0..2.0, |x, y| x.tanh() + y.sin()),
];

#[rustfmt::skip]
const INTEGER: &[Integer] = &[
    ("divide", "x / (y >> 16 | 1) + x % 1000", |x, y| (x / (y >> 16 | 1)).wrapping_add(x % 1000)),
    ("divide_long", "upsample(x, y) / (y | 1)", |x, y| ((u64::from(x) << 32 | u64::from(y)) / u64::from(y | 1)) as u32),
    ("mul_hi", "mul_hi(x, y) ^ mul24(x >> 16, y >> 16)",
        |x, y| ((u64::from(x) * u64::from(y)) >> 32) as u32 ^ ((x >> 16) * (y >> 16))),
    ("count_bits", "popcount(x) + clz(y)", |x, y| x.count_ones() + y.leading_zeros()),
    ("saturate", "add_sat(x, y) ^ hadd(x, y) ^ abs_diff(x, y)", |x, y| x.saturating_add(y) ^ x.midpoint(y) ^ x.abs_diff(y)),
    ("rotate", "rotate(x, y)", u32::rotate_left),
    ("bytes", "as_uint(sub_sat(as_uchar4(x), as_uchar4(y)))", |x, y| by_byte(|i| byte(x, i).saturating_sub(byte(y, i)))),
    ("shuffle", "as_uint(shuffle(as_uchar4(x), as_uchar4(y)))", |x, y| by_byte(|i| byte(x, usize::from(byte(y, i) % 4)))),
];

#[rustfmt::skip]
const EXTENDED: &[(&str, Integer)] = &[
    ("cl_khr_extended_bit_ops", ("bit_fields", "bit_reverse(x) ^ bitfield_extract_unsigned(y, x & 15, 9)",
        |x, y| x.reverse_bits() ^ (y >> (x & 15) & 511))),
    ("cl_khr_integer_dot_product", ("dot_product", "dot_4x8packed_uu_uint(x, y)",
        |x, y| (0..4).map(|i| u32::from(byte(x, i)) * u32::from(byte(y, i))).sum())),
    ("cl_khr_kernel_clock", ("clock", "(word = clock_read_device() > 0, x + word)", |x, _| x.wrapping_add(1))),
];

fn byte(word: u32, index: usize) -> u8 {
    word.to_le_bytes()[index]
}

fn by_byte(each: impl Fn(usize) -> u8) -> u32 {
    u32::from_le_bytes(std::array::from_fn(each))
}

pub fn register(cases: &mut Cases) {
    for row in REAL {
        cases.add(format!("float/{}", row.0), |b| real::<f32>(b, row, "float", "float", 2e-6));
    }
    for row in ROUGH {
        cases.add(format!("float/{}", row.0), |b| real::<f32>(b, row, "float", "float", 5e-3));
    }
    for row in REAL {
        cases.add(format!("double/{}", row.0), |b| real::<f64>(b, row, "double", "double", 1e-13));
    }
    for row in HALF {
        cases.add(format!("half/{}", row.0), |b| {
            b.require_extension(&["cl_khr_fp16"])?;
            real::<f32>(b, row, "float", "half", 1e-2)
        });
    }
    for row in INTEGER {
        cases.add(format!("integer/{}", row.0), |b| integer(b, row, ""));
    }
    for (extension, row) in EXTENDED {
        cases.add(format!("integer/{}", row.0), |b| {
            b.require_extension(&[extension])?;
            integer(b, row, "-cl-std=CL3.0")
        });
    }
}

/// Few enough to stay in a CPU's cache, so that arithmetic sets the time.
fn count(b: &Bench) -> usize {
    b.pick(8192, 1 << 20, 1 << 25)
}

/// Times `expression` on inputs of type `stored`, converted to `computed`.
fn time<T: Plain>(
    b: &Bench,
    [stored, computed]: [&str; 2],
    expression: &str,
    options: &str,
    inputs: [&[T]; 2],
) -> Result<Buffer<T>> {
    let pragma =
        if computed == "half" { "#pragma OPENCL EXTENSION cl_khr_fp16 : enable" } else { "" };
    let source = format!(
        "{pragma}
        typedef {computed} T;
        typedef {computed}4 V;
        kernel void apply(global const {stored}* xs, global const {stored}* ys, global {stored}* out) {{
            size_t i = get_global_id(0);
            T x = xs[i], y = ys[i];
            uint word;
            out[i] = {expression};
        }}"
    );
    let (x, y, out) = (b.input(inputs[0])?, b.input(inputs[1])?, b.output(count(b))?);
    b.time_launch(&b.build(&source, options)?.kernel("apply", &[&x, &y, &out])?, &[count(b)], &[])?;
    Ok(out)
}

fn real<T: Plain + From<f32> + Into<f64>>(
    b: &Bench,
    (_, expression, range, expected): &Real,
    stored: &str,
    computed: &str,
    tolerance: f64,
) -> Result<()> {
    let [x, y] = [(); 2]
        .map(|()| reals(count(b), range.clone()).into_iter().map(T::from).collect::<Vec<T>>());
    let out = time(b, [stored, computed], expression, "", [&x, &y])?;
    b.check_near(&out, tolerance, |i| expected(x[i].into(), y[i].into()))
}

fn integer(b: &Bench, (_, expression, expected): &Integer, options: &str) -> Result<()> {
    let (x, y) = (bits::<u32>(count(b)), bits::<u32>(count(b)));
    b.check_equal(&time(b, ["uint"; 2], expression, options, [&x, &y])?, |i| expected(x[i], y[i]))
}
