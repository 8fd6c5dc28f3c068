//! Tests that make an index valid: in the work-items that fail one, its index wraps, overflows or
//! lies out of bounds.

use super::Generator;
use super::scope::{Bounded, Claim, Sharing};
use crate::language::Relation::*;
use crate::language::{Block, Expr, Math, Scalar, Stmt};

impl Generator<'_> {
    /// A test, and what is bounded where it holds. `before` gets what is computed ahead of the test.
    fn guard(&mut self, length: u64, before: &mut Block) -> (Expr, Bounded) {
        let dice = self.dice;
        let subject = match dice.chance(70) {
            true => dice
                .among(self.scope.bounded.iter().filter(|it| self.scope.ids.contains(&it.expr)))
                .cloned(),
            false => None,
        };
        let subject = subject.unwrap_or_else(|| self.bounded());
        let subject = subject
            .clone()
            .map(subject.most, |it| it.cast(dice.pick(&[Scalar::UInt, self.index_type()])));
        let other = match dice.below(10) {
            0 => Bounded::constant(subject.expr.scalar(), dice.between(1, 9)),
            1 | 2 => self.bounded(),
            _ => dice
                .among(self.scope.bounded.iter().filter(|it| it.is_uniform))
                .cloned()
                .unwrap_or_else(|| self.fact()),
        };
        let (x, most, y) = (subject.expr, subject.most, other.expr);
        let (test, expr, most) = match dice.below(10) {
            0..=2 => (
                x.clone().compare(dice.pick(&[AtLeast, AtLeast, Greater]), y.clone()),
                x.with(Math::Subtract, y),
                most,
            ),
            3 => (x.clone().compare(AtMost, y.clone()), y.with(Math::Subtract, x), other.most),
            4..=6 => {
                let signed = x.scalar().signed();
                let difference = x
                    .cast(signed)
                    .with(Math::Subtract, y)
                    .cast(dice.pick(&[Scalar::UInt, self.index_type()]));
                let (index, end) = (
                    self.bind(difference, before),
                    dice.pick(&[length, length.div_ceil(5), most + 1]),
                );
                let test = index.clone().is(Less, end);
                (
                    if index.scalar().is_signed() {
                        index.clone().is(AtLeast, 0).and_then(test)
                    } else {
                        test
                    },
                    index,
                    end - 1,
                )
            }
            7 => (x.clone().is(Unequal, 0), x.by(Math::Subtract, 1), most.saturating_sub(1)),
            _ => {
                let (x, most) = if dice.chance(60) {
                    (x.with(Math::Add, y), most + other.most)
                } else {
                    (x, most)
                };
                let (x, period) = (self.bind(x, before), dice.pick(&[2, 2, 2, 4, 8, 3]));
                let (rest, step) = (dice.pick(&[0, 0, period - 1]), dice.between(1, period - 1));
                let residue = match period.is_power_of_two() && dice.chance(70) {
                    true => x.clone().by(Math::And, period - 1),
                    false => x.clone().by(Math::Remainder, period),
                };
                let op = if rest == 0 { Math::Add } else { Math::Subtract };
                (residue.is(Equal, rest), x.by(op, step), most + step)
            }
        };
        (test, Bounded { expr, most, is_uniform: false })
    }

    pub(super) fn guarded(&mut self) -> Option<Block> {
        let readable = self
            .scope
            .views
            .iter()
            .filter(|it| matches!(self.scope.sharing(it), Sharing::ReadOnly));
        let (view, mut block) = (self.dice.among(readable)?.clone(), Block::new());
        let (test, index) = self.guard(view.length, &mut block);
        let stride = self.dice.between(2, 5);
        let unfitted = match self.dice.below(3) {
            0 => self.varied(index.clone()),
            1 if index.most * stride < view.length => {
                index.clone().map(index.most * stride, |it| it.by(Math::Multiply, stride))
            }
            _ => index.clone(),
        };
        let read = self.number_within(view.at(self.fitted(unfitted, view.length).expr));
        if self.dice.chance(20) {
            let otherwise = self.number(read.ty.number(), 0);
            block.push(self.consume(test.choose(read, otherwise))?);
            return Some(block);
        }
        let then = self.scoped(|it| {
            it.scope.diverge();
            it.scope.bounded.push(index);
            let mut then = Vec::from_iter(it.consume(read));
            if it.statements_left > 0 && it.dice.chance(30) {
                then.extend(it.block());
            }
            then
        });
        block.push(Stmt::If(test, then, Vec::new()));
        Some(block)
    }

    /// Writes to a place on which the work-item has a claim.
    pub(super) fn claimed(&mut self) -> Option<Block> {
        let Claim { test, place } = self.dice.among(&self.scope.claims)?.clone();
        let then = self.scoped(|it| {
            it.scope.diverge();
            it.scope.claims.push(Claim { test: None, place: place.clone() });
            let mut then = vec![it.assign_to(it.number_within(place))];
            if it.statements_left > 0 && it.dice.chance(25) {
                then.extend(it.block());
            }
            then
        });
        Some(match test {
            Some(test) => vec![Stmt::If(test, then, Vec::new())],
            None => then,
        })
    }
}
