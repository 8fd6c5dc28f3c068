//! Seeded operand values: combinations of edge values first, then random ones.

use super::row::Operand;
use super::scalar::{Number, Scalar};

/// How many values each operand has. Every width divides it.
pub const COUNT: usize = 48 * 96;

pub fn generate(ty: Scalar, operands: &[Operand]) -> Vec<Vec<Number>> {
    let mut random = fastrand::Rng::with_seed(1);
    let edges: Vec<_> = operands.iter().map(|operand| edges((operand.kind)(ty))).collect();
    let combinations: usize = edges.iter().map(Vec::len).product();
    let mut columns = vec![Vec::new(); operands.len()];
    for index in 0..COUNT {
        // Too many combinations are sampled instead.
        let mut combination = match combinations > COUNT / 2 {
            true => (index < COUNT / 2).then(|| random.usize(..combinations)),
            false => (index < combinations).then_some(index),
        };
        for ((operand, edges), column) in operands.iter().zip(&edges).zip(&mut columns) {
            let ty = (operand.kind)(ty);
            let (start, end) = operand.range.clone().into_inner();
            let typical = Number::Real(start + (end - start) * random.f64());
            let value = match (&mut combination, index / 4 % 4) {
                (Some(combination), _) => {
                    let edge = edges[*combination % edges.len()];
                    *combination /= edges.len();
                    edge
                }
                (None, 0) => ty.decode(random.u64(..)),
                (None, 1) if ty.is_real() => {
                    Number::Real(typical.real() * (-20.0 * random.f64()).exp2())
                }
                (None, 1) => ty.decode(random.u64(..) >> random.u32(64 - ty.bits()..64)),
                (None, _) => typical,
            };
            let is_allowed = !operand.is_confined || operand.range.contains(&value.real());
            column.push(ty.round(if is_allowed { value } else { typical }));
        }
    }
    columns
}

fn edges(ty: Scalar) -> Vec<Number> {
    if !ty.is_real() {
        let (least, greatest) = ty.limits();
        let bits = i128::from(ty.bits());
        let small = [0, 1, 2, 3, -1, -2, -3, bits - 1, bits, 1 << (bits / 2)];
        let large = [least, least + 1, greatest / 2, greatest / 2 + 1, greatest - 1, greatest];
        return small.into_iter().chain(large).map(Number::Integer).collect();
    }
    let (least, epsilon) = (ty.ulp(0.0), ty.ulp(1.0));
    let normal = least / epsilon;
    let greatest = (2.0 - epsilon) * f64::from(ty.format().1).exp2();
    let tiny = [0.0, least, normal - least, normal, epsilon];
    let ordinary = [0.25, 0.5 - epsilon / 4.0, 0.5, 1.0 - epsilon / 2.0, 1.0, 1.0 + epsilon];
    let whole = [1.5, 2.0, 2.5, 3.0, std::f64::consts::PI, 1.0 / epsilon + 1.0, 2.0 / epsilon];
    let huge = [greatest.ln(), greatest.sqrt(), greatest, f64::INFINITY];
    let magnitudes = [&tiny[..], &ordinary, &whole, &huge].concat();
    magnitudes.iter().flat_map(|&x| [x, -x]).chain([f64::NAN]).map(Number::Real).collect()
}
