//! What the harness knows of one built-in.

use std::ops::RangeInclusive;

use super::scalar::{Number, REALS, Scalar};

pub const WIDTHS: &[usize] = &[1, 2, 3, 4, 8, 16];

/// The type of an operand or a result, given the type under test.
pub type Kind = fn(Scalar) -> Scalar;

pub const SAME: Kind = |ty| ty;
pub const INT: Kind = |_| Scalar::Int;

/// From the type under test and each operand's components to the result's. `None` accepts anything.
type Reference = dyn Fn(Scalar, &[&[Number]]) -> Vec<Option<Number>>;

pub struct Row {
    /// OpenCL C over the operands `a`, `b` and `c`. `T` is the scalar type under test; `out` of that
    /// type and `out_int` are variables of the operands' width, for functions that take a pointer.
    /// `{N}` is the width as a type's name spells it.
    pub expression: String,
    pub types: &'static [Scalar],
    pub widths: &'static [usize],
    pub operands: Vec<Operand>,
    pub result: Kind,
    /// The result is a scalar at every width.
    pub reduces: bool,
    pub reference: Box<Reference>,
    pub bound: Bound,
}

#[derive(Clone)]
pub struct Operand {
    pub kind: Kind,
    /// Where most generated values lie.
    pub range: RangeInclusive<f64>,
    /// No value lies outside the range, not even an edge value.
    pub is_confined: bool,
}

/// The error that a floating-point result may have. The default is correct rounding.
#[derive(Default)]
pub struct Bound {
    pub ulps: f64,
    pub half_ulps: f64,
    /// If set, ulps are those of this magnitude for smaller results, and zeros have no sign.
    pub scale: Option<f64>,
}

impl Row {
    /// A function of whole vectors. A bare name stands for its call on all `N` operands.
    pub fn of_vectors<const N: usize>(
        expression: &str,
        types: &'static [Scalar],
        reference: impl Fn(Scalar, [&[Number]; N]) -> Vec<Option<Number>> + 'static,
    ) -> Self {
        let is_name = expression.chars().all(|c| c.is_alphanumeric() || c == '_');
        let call = format!("{expression}({})", ["a", "b", "c"][..N].join(", "));
        Self {
            expression: if is_name { call } else { expression.to_owned() },
            types,
            widths: WIDTHS,
            operands: vec![Operand { kind: SAME, range: -10.0..=10.0, is_confined: false }; N],
            result: SAME,
            reduces: false,
            reference: Box::new(move |ty, operands| reference(ty, operands.try_into().unwrap())),
            bound: Bound::default(),
        }
    }

    /// A function that treats each component alike.
    pub fn of_components<const N: usize>(
        expression: &str,
        types: &'static [Scalar],
        reference: impl Fn(Scalar, [Number; N]) -> Option<Number> + 'static,
    ) -> Self {
        Self::of_vectors(expression, types, move |ty, operands: [&[Number]; N]| {
            (0..operands[0].len()).map(|i| reference(ty, operands.map(|each| each[i]))).collect()
        })
    }

    /// A floating-point function, with a reference in `f64`.
    pub fn real<const N: usize>(
        expression: &str,
        reference: impl Fn([f64; N]) -> f64 + 'static,
    ) -> Self {
        Self::typed_real(expression, move |_, operands| Some(reference(operands)))
    }

    /// The same, where the result depends on the type or may be unspecified.
    pub fn typed_real<const N: usize>(
        expression: &str,
        reference: impl Fn(Scalar, [f64; N]) -> Option<f64> + 'static,
    ) -> Self {
        Self::of_components(expression, REALS, move |ty, operands: [Number; N]| {
            reference(ty, operands.map(Number::real)).map(Number::Real)
        })
    }

    pub fn types(self, types: &'static [Scalar]) -> Self {
        Self { types, ..self }
    }

    pub fn widths(self, widths: &'static [usize]) -> Self {
        Self { widths, ..self }
    }

    pub fn gives(self, result: Kind) -> Self {
        Self { result, ..self }
    }

    pub fn reducing(self) -> Self {
        Self { reduces: true, ..self }
    }

    pub fn operand(mut self, index: usize, kind: Kind, range: RangeInclusive<f64>) -> Self {
        self.operands[index] = Operand { kind, range, is_confined: false };
        self
    }

    /// Draws most values of every operand from `range`.
    pub fn mostly(mut self, range: RangeInclusive<f64>) -> Self {
        self.operands.iter_mut().for_each(|operand| operand.range = range.clone());
        self
    }

    /// Draws all values of every operand from `range`.
    pub fn within(mut self, range: RangeInclusive<f64>) -> Self {
        self.operands.iter_mut().for_each(|operand| operand.is_confined = true);
        self.mostly(range)
    }

    /// The error allowed in float and double, and in half.
    pub fn ulps(self, ulps: f64, half_ulps: f64) -> Self {
        Self { bound: Bound { ulps, half_ulps, ..self.bound }, ..self }
    }

    pub fn at_scale(self, scale: f64) -> Self {
        Self { bound: Bound { scale: Some(scale), ..self.bound }, ..self }
    }
}

impl Bound {
    pub fn admits(&self, ty: Scalar, expected: Number, actual: Number) -> bool {
        let actual = match (ty.round(expected), actual) {
            (Number::Integer(expected), Number::Integer(actual)) => return expected == actual,
            _ => actual.real(),
        };
        let (expected, rounded) = (expected.real(), ty.round(expected).real());
        if expected.is_nan() || actual.is_nan() {
            return expected.is_nan() && actual.is_nan();
        }
        if actual == rounded {
            let signs_agree = actual.is_sign_negative() == expected.is_sign_negative();
            return signs_agree || self.scale.is_some();
        }
        // An overflow counts as the first power of two that the type cannot hold.
        let overflow = f64::from(ty.format().1 + 1).exp2();
        let error = (actual.clamp(-overflow, overflow) - expected).abs();
        let ulps = if ty == Scalar::Half { self.half_ulps } else { self.ulps };
        ulps > 0.0 && error <= ulps * ty.ulp(expected.abs().max(self.scale.unwrap_or(0.0)))
    }
}

#[test]
fn a_bound_counts_ulps_of_the_result_type_and_keeps_special_values_exact() {
    let bound = Bound { ulps: 2.0, ..Bound::default() };
    let admits = |expected, actual: f32| {
        bound.admits(Scalar::Float, Number::Real(expected), Number::Real(actual.into()))
    };
    assert!(admits(1.0, 1.0 + 2.0 * f32::EPSILON));
    assert!(!admits(1.0, 1.0 + 3.0 * f32::EPSILON));
    assert!(admits(0.0, f32::from_bits(2)) && !admits(0.0, f32::from_bits(3)));
    assert!(!admits(0.0, -0.0));
    assert!(admits(1e50, f32::INFINITY) && !admits(f64::INFINITY, f32::MAX));
    assert!(admits(f64::NAN, f32::NAN) && !admits(f64::NAN, 1.0) && !admits(1.0, f32::NAN));
}
