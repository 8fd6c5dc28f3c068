//! The relational functions, selection and shuffles.

use super::row::Row;
use super::scalar::Scalar::{self, *};
use super::scalar::{Number, REALS};

const ONE_OF_EACH_SIZE: &[Scalar] = &[Uchar, Half, Int, Double];

/// True is 1 for a scalar and -1 in a vector.
fn test<const N: usize>(name: &str, holds: fn(Scalar, [f64; N]) -> bool) -> Row {
    let reference = move |ty, operands: [&[Number]; N]| {
        let width = operands[0].len();
        let truth = if width == 1 { 1 } else { -1 };
        let component = |i: usize| i128::from(holds(ty, operands.map(|each| each[i].real())));
        (0..width).map(|i| Some(Number::Integer(truth * component(i)))).collect()
    };
    Row::of_vectors(name, REALS, reference).gives(Scalar::signed)
}

#[test]
fn tests() {
    super::check(&[
        test("isequal", |_, [x, y]| x == y),
        test("isnotequal", |_, [x, y]| x != y),
        test("isgreater", |_, [x, y]| x > y),
        test("isgreaterequal", |_, [x, y]| x >= y),
        test("isless", |_, [x, y]| x < y),
        test("islessequal", |_, [x, y]| x <= y),
        test("islessgreater", |_, [x, y]| x.partial_cmp(&y).is_some_and(|order| order.is_ne())),
        test("isordered", |_, [x, y]| x.partial_cmp(&y).is_some()),
        test("isunordered", |_, [x, y]| x.partial_cmp(&y).is_none()),
        test("isfinite", |_, [x]| x.is_finite()),
        test("isinf", |_, [x]| x.is_infinite()),
        test("isnan", |_, [x]| x.is_nan()),
        test("isnormal", |ty, [x]| x.is_finite() && x.abs() >= ty.ulp(0.) / ty.ulp(1.)),
        test("signbit", |_, [x]| x.is_sign_negative()),
    ]);
}

#[test]
fn choices() {
    let count_negative = |name, enough: fn(usize, usize) -> bool| {
        let reference = move |_, [x]: [&[Number]; 1]| {
            let negative = x.iter().filter(|x| x.integer() < 0).count();
            vec![Some(Number::Integer(enough(negative, x.len()).into()))]
        };
        Row::of_vectors(name, &[Char, Short, Int, Long], reference).reducing().gives(|_| Int)
    };
    let select = |_, [a, b, c]: [&[Number]; 3]| {
        let takes_b =
            |i: usize| if c.len() == 1 { c[i].integer() != 0 } else { c[i].integer() < 0 };
        (0..c.len()).map(|i| Some(if takes_b(i) { b[i] } else { a[i] })).collect()
    };
    let bitselect = |_, operands: [Number; 3]| {
        let [a, b, c] = operands.map(Number::integer);
        Some(Number::Integer(a & !c | b & c))
    };
    let pick = |from: &[Number], mask: &[Number]| {
        mask.iter().map(|place| Some(from[place.integer() as usize % from.len()])).collect()
    };
    super::check(&[
        count_negative("any", |negative, _| negative > 0),
        count_negative("all", |negative, width| negative == width),
        Row::of_vectors("select", ONE_OF_EACH_SIZE, select).operand(2, Scalar::signed, -2.0..=2.),
        Row::of_components("bitselect", &[Char, Ushort, Uint, Long], bitselect),
        Row::of_vectors("shuffle", ONE_OF_EACH_SIZE, move |_, [x, mask]| pick(x, mask))
            .widths(&[2, 4, 8, 16])
            .operand(1, Scalar::unsigned, 0.0..=40.),
        Row::of_vectors("shuffle2", ONE_OF_EACH_SIZE, move |_, [x, y, mask]| {
            pick(&[x, y].concat(), mask)
        })
        .widths(&[2, 4, 8, 16])
        .operand(2, Scalar::unsigned, 0.0..=40.),
    ]);
}
