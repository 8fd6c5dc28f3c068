//! Expressions whose value is a scalar or a vector.

use super::places::Use;
use super::{Feature, Generator};
use crate::language::Math::*;
use crate::language::{Expr, Math, Number, Op, Query, Relation, Scalar};

const INTEGER_BUILTINS: &[Math] =
    &[Min, Max, AddSat, SubSat, MadSat, Hadd, Rhadd, MulHi, Rotate, Clz, Ctz, Popcount, Bitselect];
const FLOAT_BUILTINS: &[Math] = &[Fabs, Floor, Ceil, Trunc, Rint, Round, Fma, Fmin, Fmax, Copysign];

/// Zero in place of a NaN, whose bits are not specified.
fn without_nan(value: Expr) -> Expr {
    let zero = Expr::literal(value.ty.number(), 0);
    value.clone().compare(Relation::Equal, value.clone()).choose(value, zero)
}

/// An operator on integers of any type. It wraps where it would overflow.
pub fn wrapping(op: Math, operands: Vec<Expr>) -> Expr {
    let ty = operands[0].ty.number();
    let mut working = if ty.lanes == 1 && ty.size() < 4 { Scalar::Int } else { ty.scalar };
    let may_overflow = match op {
        Multiply | ShiftLeft => true,
        Add | Subtract | Negate => working == ty.scalar,
        _ => false,
    };
    if ty.scalar.is_float() {
        return Expr::math(op, operands);
    } else if may_overflow {
        working = working.unsigned();
    }
    let operands: Vec<_> = operands.into_iter().map(|it| it.cast(working)).collect();
    Expr::math(op, operands).cast(ty.scalar)
}

impl Generator<'_> {
    pub(super) fn number(&self, ty: Number, depth: u32) -> Expr {
        if depth == 0 || self.dice.chance(20) {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        match self.dice.below(20) {
            0 | 1 => self.test_of(ty, depth).choose(self.number(ty, depth), self.number(ty, depth)),
            2 => self.converted(self.number(self.number_type(), depth), ty),
            3 => self.converted(self.test_of(ty, depth), ty),
            4 => self.reinterpreted(ty, depth),
            5..=8 if ty.lanes > 1 => self.rearranged(ty, depth),
            _ if ty.scalar.is_float() => self.float_arithmetic(ty, depth),
            _ => self.integer_arithmetic(ty, depth),
        }
    }

    fn literal(&self, ty: Number) -> Expr {
        Expr::new(Op::Literal(self.scalar_value(ty.scalar)), ty, [])
    }

    fn leaf(&self, ty: Number) -> Expr {
        let value = match self.dice.below(20) {
            0..=2 => None,
            3..=5 => Some(self.bounded().expr),
            6 if self.has(Feature::Offsets) && !self.wants_uniform.get() => {
                Some(Expr::query(Query::GlobalId, self.dice.index(self.dimensions())))
            }
            _ => self.number_place(Use::Read, Some(ty)),
        };
        value.map_or_else(|| self.literal(ty), |value| self.converted(value, ty))
    }

    pub(super) fn converted(&self, mut value: Expr, ty: Number) -> Expr {
        let from = value.ty.number();
        if from.lanes > 1 && from.lanes != ty.lanes {
            value = value.swizzle((0..ty.lanes).map(|_| self.dice.index(from.lanes)).collect());
        }
        let mut is_needed = from.scalar.is_float();
        if is_needed && !ty.scalar.is_float() && self.dice.chance(40) {
            value = without_nan(value).by(Fmax, 1).by(Fmin, 120);
            is_needed = false;
        }
        if !ty.scalar.is_float()
            && (is_needed || from.scalar != ty.scalar && self.tries(Feature::Builtins, 15))
        {
            value = Expr::new(
                Op::Convert { saturates: true },
                value.ty.number().of(ty.scalar),
                [value],
            );
        }
        let value = value.cast(ty.scalar);
        if value.ty == ty.into() { value } else { Expr::new(Op::Compose, ty, [value]) }
    }

    fn reinterpreted(&self, ty: Number, depth: u32) -> Expr {
        let scalar = self.number_type().scalar;
        let from = Number { scalar, lanes: ty.size() / scalar.size() };
        if ty.lanes == 3 || !(1..=16).contains(&from.lanes) || from == ty {
            return self.number(ty, depth);
        }
        let value =
            if scalar.is_float() { without_nan(self.leaf(from)) } else { self.number(from, depth) };
        Expr::new(Op::Reinterpret, ty, [value])
    }

    fn rearranged(&self, ty: Number, depth: u32) -> Expr {
        match self.dice.below(4) {
            0 if ty.lanes != 3 => {
                let mask = self.number(ty.of(ty.scalar.unsigned()), 0);
                Expr::new(Op::Shuffle, ty, [self.number(ty, depth), mask])
            }
            0 | 1 => self.number(ty, depth).swizzle(self.dice.shuffled(0..ty.lanes)),
            _ => {
                let (mut parts, mut left) = (Vec::new(), ty.lanes);
                while left > 0 {
                    let fitting = [1, 2, 3, 4, 8]
                        .into_iter()
                        .filter(|&it| it <= left && it < ty.lanes && it * 4 >= left);
                    let lanes = self.dice.among(fitting).unwrap_or(1);
                    parts.push(self.leaf(Number { lanes, ..ty }));
                    left -= lanes;
                }
                Expr::new(Op::Compose, ty, parts)
            }
        }
    }

    fn operands(&self, op: Math, ty: Number, depth: u32) -> Vec<Expr> {
        (0..op.arity()).map(|_| self.number(ty, depth)).collect()
    }

    fn integer_arithmetic(&self, ty: Number, depth: u32) -> Expr {
        if self.tries(Feature::Builtins, 35) {
            let op = if ty.scalar.is_signed() || self.dice.chance(90) {
                self.dice.pick(INTEGER_BUILTINS)
            } else {
                AbsDiff
            };
            return Expr::math(op, self.operands(op, ty, depth));
        }
        let op = self.dice.weighted(&[
            (6, Add),
            (3, Subtract),
            (4, Multiply),
            (1, Divide),
            (1, Remainder),
            (2, And),
            (1, Or),
            (4, Xor),
            (2, ShiftLeft),
            (3, ShiftRight),
            (1, Negate),
            (1, Complement),
        ]);
        let mut operands = self.operands(op, ty, depth);
        if matches!(op, Divide | Remainder) {
            let divisor = self.leaf(ty);
            operands[1] = match self.dice.below(3) {
                0 => Expr::literal(ty, self.dice.between(1, 100)),
                1 if ty.lanes == 1 && ty.size() >= 4 => {
                    let quotient = Expr::math(op, [operands[0].clone(), divisor.clone()]);
                    return divisor.is(Relation::Greater, 0).choose(quotient, self.leaf(ty));
                }
                _ => divisor.by(Max, 1),
            };
        }
        wrapping(op, operands)
    }

    /// Only what the specification makes exact.
    fn float_arithmetic(&self, ty: Number, depth: u32) -> Expr {
        let divides = ty.scalar == Scalar::Double
            || ty.scalar == Scalar::Float && self.abilities.exact_division;
        let op = match self.tries(Feature::Builtins, 45) {
            true => self.dice.pick(FLOAT_BUILTINS),
            false => self.dice.weighted(&[
                (6, Add),
                (4, Subtract),
                (5, Multiply),
                (1, Negate),
                (2 * u64::from(divides), Divide),
                (divides.into(), Sqrt),
            ]),
        };
        // Adding zero makes a negative zero positive.
        let ordered = || without_nan(self.leaf(ty)).by(Add, 0);
        match op {
            Fmin | Fmax => Expr::math(op, [ordered(), ordered()]),
            Copysign => Expr::math(op, [self.number(ty, depth), without_nan(self.leaf(ty))]),
            _ => Expr::math(op, self.operands(op, ty, depth)),
        }
    }

    fn relation(&self) -> Relation {
        use Relation::*;
        self.dice.pick(&[Less, Less, AtMost, Greater, Greater, AtLeast, Equal, Unequal])
    }

    /// A test that can choose between values of a type.
    fn test_of(&self, ty: Number, depth: u32) -> Expr {
        match ty.lanes > 1 && self.dice.chance(60) {
            true => self.number(ty, depth).compare(self.relation(), self.leaf(ty)),
            false => self.condition(depth),
        }
    }

    /// An `int` that is 0 or 1, and often enough each.
    pub(super) fn condition(&self, depth: u32) -> Expr {
        let (dice, ty) = (self.dice, self.number_type());
        match dice.below(12) {
            0 if depth > 0 => {
                let sides = [self.condition(depth - 1), self.condition(depth - 1)];
                Expr::new(dice.pick(&[Op::AndThen, Op::OrElse]), Scalar::Int, sides)
            }
            0..=2 => {
                let value = self.bounded();
                value.expr.is(self.relation(), dice.between(0, value.most))
            }
            3 => self.bounded().expr.compare(self.relation(), self.bounded().expr),
            4..=6 => {
                let bits = self
                    .number(Scalar::UInt.into(), depth.min(1))
                    .by(And, dice.pick(&[1, 1, 2, 3, 4, 16]));
                bits.is(dice.pick(&[Relation::Equal, Relation::Unequal]), 0)
            }
            7 => self.leaf(ty.scalar.into()).is(Relation::Unequal, 0),
            _ => {
                let test = self.number(ty, depth.min(1)).compare(self.relation(), self.leaf(ty));
                if ty.lanes == 1 {
                    test
                } else {
                    Expr::new(dice.pick(&[Op::Any, Op::All]), Scalar::Int, [test])
                }
            }
        }
    }
}
