//! The integer functions.

use super::row::Row;
use super::scalar::Scalar::{self, *};
use super::scalar::{INTEGERS, Number};

fn row<const N: usize>(expression: &str, reference: fn(Scalar, [i128; N]) -> i128) -> Row {
    Row::of_components(expression, INTEGERS, move |ty, operands: [Number; N]| {
        Some(Number::Integer(reference(ty, operands.map(Number::integer))))
    })
}

fn saturate(ty: Scalar, x: i128) -> i128 {
    x.clamp(ty.limits().0, ty.limits().1)
}

fn bits_of(ty: Scalar, x: i128) -> u128 {
    x.rem_euclid(1 << ty.bits()) as u128
}

/// The bits above the type's may be wrong.
fn high_product(ty: Scalar, x: i128, y: i128) -> i128 {
    x.wrapping_mul(y) >> ty.bits()
}

#[test]
fn arithmetic() {
    let widened = |ty: Scalar| INTEGERS[INTEGERS.iter().position(|&of| of == ty).unwrap() + 2];
    super::check(&[
        row("abs", |_, [x]| x.abs()).gives(Scalar::unsigned),
        row("abs_diff", |_, [x, y]| (x - y).abs()).gives(Scalar::unsigned),
        row("add_sat", |ty, [x, y]| saturate(ty, x + y)),
        row("sub_sat", |ty, [x, y]| saturate(ty, x - y)),
        row("hadd", |_, [x, y]| (x + y) >> 1),
        row("rhadd", |_, [x, y]| (x + y + 1) >> 1),
        row("clamp(a, min(b, c), max(b, c))", |_, [x, y, z]| x.clamp(y.min(z), y.max(z))),
        row("max(a, (T)3)", |_, [x]| x.max(3)),
        row("mul_hi", |ty, [x, y]| high_product(ty, x, y)),
        row("mad_hi", |ty, [x, y, z]| high_product(ty, x, y) + z),
        row("mad_sat", |ty, [x, y, z]| saturate(ty, x.saturating_mul(y).saturating_add(z))),
        row("mad24", |_, [x, y, z]| x * y + z).types(&[Int, Uint]).within(0.0..=8e6),
        row("mul24", |_, [x, y]| x * y).types(&[Int]).within(-8e6..=8e6),
        row("upsample", |ty, [high, low]| high << ty.bits() | low)
            .types(&INTEGERS[..6])
            .operand(1, Scalar::unsigned, 0.0..=255.)
            .gives(widened),
    ]);
}

#[test]
fn bits() {
    let field = |ty: Scalar| ((1 << (ty.bits() - 3)) - 1) << 2;
    super::check(&[
        row("clz", |ty, [x]| (bits_of(ty, x).leading_zeros() + ty.bits() - 128).into()),
        row("ctz", |ty, [x]| x.trailing_zeros().min(ty.bits()).into()),
        row("popcount", |ty, [x]| bits_of(ty, x).count_ones().into()),
        row("bit_reverse", |ty, [x]| (x.reverse_bits() as u128 >> (128 - ty.bits())) as i128),
        row("rotate", |ty, [x, count]| {
            let shifted = bits_of(ty, x) << count.rem_euclid(ty.bits().into());
            (shifted | shifted >> ty.bits()) as i128
        }),
        Row::of_components(
            "bitfield_insert(a, b, 2, 8 * sizeof(T) - 3)",
            INTEGERS,
            move |ty, [x, y]| {
                Some(Number::Integer(x.integer() & !field(ty) | y.integer() << 2 & field(ty)))
            },
        ),
        row(
            "bitfield_insert(a, b, 0, 8 * sizeof(T)) ^ bitfield_insert(a, b, 3, 0)",
            |_, [x, y]| x ^ y,
        ),
        row("bitfield_extract_signed(a, 2, 5)", |_, [x]| x << 121 >> 123).gives(Scalar::signed),
        row("bitfield_extract_unsigned(a, 2, 5)", |_, [x]| x >> 2 & 31).gives(Scalar::unsigned),
    ]);
}

#[test]
fn dot_products() {
    let dot = |expression, sum: i128| {
        let reference = move |_, [a, b]: [&[Number]; 2]| {
            let products = a.iter().zip(b).map(|(a, b)| a.integer() * b.integer());
            vec![Some(Number::Integer(saturate(Int, products.sum::<i128>() + sum)))]
        };
        let row = Row::of_vectors(expression, &[Char, Uchar], reference);
        row.widths(&[4]).operand(1, |_| Char, -128.0..=127.).reducing().gives(|_| Int)
    };
    super::check(&[
        dot("dot", 0),
        dot("dot_acc_sat(a, b, INT_MAX - 99)", i128::from(i32::MAX) - 99),
        dot("dot_4x8packed_us_int(as_uint(a), as_uint(b))", 0).types(&[Uchar]),
    ]);
}
