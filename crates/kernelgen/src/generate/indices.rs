//! Integers with known bounds: the arithmetic of subscripts, where signed types are safe.

use super::scope::Bounded;
use super::{Feature, Generator};
use crate::language::{Block, Expr, Math, Scalar, Stmt};

/// Products of bounds stay far from overflow.
const LARGE: u64 = 1 << 14;

impl Bounded {
    pub fn constant(ty: Scalar, value: u64) -> Bounded {
        Bounded { expr: Expr::literal(ty, value), most: value, is_uniform: true }
    }

    /// The same uniformity, with another value.
    pub fn map(self, most: u64, change: impl FnOnce(Expr) -> Expr) -> Bounded {
        Bounded { expr: change(self.expr), most, ..self }
    }

    fn joined(self, op: Math, other: Bounded, most: u64) -> Bounded {
        let is_uniform = self.is_uniform && other.is_uniform;
        Bounded { expr: self.expr.with(op, other.expr), most, is_uniform }
    }
}

impl Generator<'_> {
    /// Makes something that is the same throughout a work-group if `is_uniform`.
    pub(super) fn uniform_if<T>(&self, is_uniform: bool, make: impl FnOnce() -> T) -> T {
        let before = self.wants_uniform.replace(self.wants_uniform.get() || is_uniform);
        let made = make();
        self.wants_uniform.set(before);
        made
    }

    /// The latest facts are the likeliest: loop counters, and what guards have shown.
    pub(super) fn fact(&self) -> Bounded {
        let mut usable =
            self.scope.bounded.iter().filter(|it| it.is_uniform || !self.wants_uniform.get());
        let fact = match self.dice.below(10) {
            0 => None,
            1..=3 => usable.next_back(),
            _ => self.dice.among(usable),
        };
        fact.cloned().unwrap_or_else(|| self.queried())
    }

    pub(super) fn bounded(&self) -> Bounded {
        self.varied(self.fact())
    }

    pub(super) fn varied(&self, mut value: Bounded) -> Bounded {
        while value.most < LARGE && self.dice.chance(40) {
            let (most, small, other) = (value.most, self.dice.between(1, 4), self.fact());
            value =
                match self.dice.below(18) {
                    0..=2 => value.map(most + small, |it| it.by(Math::Add, small)),
                    3..=5 => value.map(most * (small + 1), |it| it.by(Math::Multiply, small + 1)),
                    6..=8 => value.joined(Math::Add, other.clone(), most + other.most),
                    9 if other.most < LARGE => {
                        value.joined(Math::Multiply, other.clone(), most * other.most)
                    }
                    14 | 15 if other.most < 100 => {
                        let width = other.most + self.dice.pick(&[1, 1, 2, 16]);
                        value.map(most * width, |it| it.by(Math::Multiply, width)).joined(
                            Math::Add,
                            other.clone(),
                            most * width + other.most,
                        )
                    }
                    10 => value.map(most / (small + 1), |it| it.by(Math::Divide, small + 1)),
                    11 => value.map(most >> small, |it| it.by(Math::ShiftRight, small)),
                    12 => value
                        .map(most, |it| Expr::literal(it.scalar(), most).with(Math::Subtract, it)),
                    13 => value
                        .map(most | 7, |it| it.by(self.dice.pick(&[Math::Xor, Math::Or]), small)),
                    _ => value.map(most, |it| it.cast(self.index_type())),
                };
        }
        value
    }

    /// Brings a value below `end`, in the ways that kernels treat the edges of their data.
    pub(super) fn fitted(&self, value: Bounded, end: u64) -> Bounded {
        let (most, last) = (value.most, end - 1);
        if most < last && self.dice.chance(25) {
            return value.map(last, |it| it.by(Math::Add, last - most));
        }
        if most <= last {
            return value;
        }
        value.map(last, |it| match self.dice.below(8) {
            0..=2 => it.by(Math::Remainder, end),
            3 | 4 => it.by(Math::And, (1 << end.ilog2()) - 1),
            5 => it.by(Math::Min, last),
            6 => it
                .clone()
                .is(crate::language::Relation::Less, end)
                .choose(it.clone(), Expr::literal(it.scalar(), 0)),
            _ => {
                let shifted = it.cast(Scalar::Int).by(Math::Subtract, self.dice.between(1, 3));
                Expr::math(Math::Clamp, [shifted, Expr::int(0), Expr::int(last)])
            }
        })
    }

    pub(super) fn below(&self, end: u64) -> Bounded {
        match self.dice.below(10) {
            _ if end == 1 => Bounded::constant(Scalar::Int, 0),
            0 | 1 => Bounded::constant(Scalar::Int, self.dice.below(end)),
            2 | 3 if !self.scope.variables.is_empty() => {
                let ty = if self.tries(Feature::Longs, 30) { Scalar::ULong } else { Scalar::UInt };
                let expr = self.number(ty.into(), 0).by(Math::Remainder, end);
                Bounded { expr, most: end - 1, is_uniform: self.wants_uniform.get() }
            }
            _ => self.fitted(self.bounded(), end),
        }
    }

    /// For an array, a vector or a work-item's slots, where constants are the rule.
    pub(super) fn small_index(&self, end: u64) -> Expr {
        if self.dice.chance(35) { Expr::int(self.dice.below(end)) } else { self.below(end).expr }
    }

    /// Keeps a value in a variable that nothing else assigns to.
    pub(super) fn bind(&mut self, value: Expr, block: &mut Block) -> Expr {
        let variable = self.private(value.ty.clone());
        block.push(Stmt::Assign(variable.clone(), value));
        variable
    }

    pub(super) fn bind_bounded(&mut self, value: Bounded, block: &mut Block) -> Expr {
        let expr = self.bind(value.expr, block);
        self.scope.bounded.push(Bounded { expr: expr.clone(), ..value });
        expr
    }
}
