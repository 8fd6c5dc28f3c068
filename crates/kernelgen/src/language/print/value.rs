//! Prints constants.

use super::list;
use crate::language::{Scalar, Type};
use crate::setup::Address;

pub fn literal(scalar: Scalar, bits: u64) -> String {
    let ty = Type::from(scalar);
    let text = if scalar.is_float() {
        match scalar.to_float(bits) {
            // Clang does not take `NAN` for a constant.
            value if value.is_nan() => format!("({ty})(0.0f / 0.0f)"),
            f64::INFINITY => format!("({ty})INFINITY"),
            f64::NEG_INFINITY => format!("({ty})-INFINITY"),
            value if scalar == Scalar::Double => format!("{value:?}"),
            value if scalar == Scalar::Float => format!("{:?}f", value as f32),
            value => format!("(half){:?}f", value as f32),
        }
    } else {
        match (scalar, scalar.to_integer(bits)) {
            (Scalar::Int | Scalar::Long, value) if value == scalar.least() => {
                format!("({ty}){bits:#x}")
            }
            (Scalar::Int, value) => format!("{value}"),
            (Scalar::UInt, value) => format!("{value}u"),
            (Scalar::Long, value) => format!("{value}L"),
            (Scalar::ULong, value) => format!("{value}UL"),
            (_, value) => format!("({ty}){value}"),
        }
    };
    if text.starts_with(['-', '(']) { format!("({text})") } else { text }
}

/// Only the host's data has pointers other than null; those are shown as what they point to.
pub fn initialiser(ty: &Type, bytes: &[u8]) -> String {
    let row = |element: &Type, length: usize| {
        list((0..length).map(|index| initialiser(element, &bytes[index * element.size()..])))
    };
    match ty {
        Type::Void => String::new(),
        Type::Number(number) if number.lanes == 1 => {
            literal(number.scalar, number.scalar.read(bytes))
        }
        Type::Number(number) => format!("({ty})({})", row(&number.scalar.into(), number.lanes)),
        Type::Array(element, length) => format!("{{{}}}", row(element, *length)),
        Type::Record(record) => {
            let fields = record.initialised_fields().iter();
            format!("{{{}}}", list(fields.map(|(offset, ty)| initialiser(ty, &bytes[*offset..]))))
        }
        Type::Pointer(_) => match Address(Scalar::ULong.read(bytes)).split() {
            Some((allocation, offset)) => format!("allocation {allocation} {offset:+} bytes"),
            None => "0".into(),
        },
    }
}
