//! Statements that move data.

use super::Generator;
use super::numbers::wrapping;
use super::places::Use;
use super::scope::{Fixed, Sharing};
use crate::language::{Block, Expr, Math, Op, Stmt, Type};

impl Generator<'_> {
    /// Constructs that need more statements than are left get simple ones.
    fn depth(&self) -> u32 {
        if self.statements_left < 0 {
            return 0;
        }
        self.dice.weighted(&[(10, 0), (12, 1), (5, 2), (1, 3)])
    }

    /// Most stores keep something of the old value, so that earlier statements still matter.
    pub(super) fn update(&self, place: Expr, value: Expr) -> Stmt {
        let ty = place.ty.number();
        let (old, value) = (place.clone(), self.converted(value, ty));
        Stmt::Assign(
            place,
            match self.dice.below(10) {
                0 | 1 => value,
                2..=4 => wrapping(
                    Math::Add,
                    vec![wrapping(Math::Multiply, vec![old, Expr::literal(ty, 3)]), value],
                ),
                5 | 6 if !ty.scalar.is_float() => wrapping(Math::Xor, vec![old, value]),
                _ => wrapping(Math::Add, vec![old, value]),
            },
        )
    }

    /// Makes a value matter.
    pub(super) fn consume(&self, value: Expr) -> Option<Stmt> {
        Some(self.update(self.number_place(Use::Write, Some(value.ty.number()))?, value))
    }

    pub(super) fn assign_to(&self, place: Expr) -> Stmt {
        let value =
            self.uniform_if(self.dice.chance(8), || self.number(place.ty.number(), self.depth()));
        self.update(place, value)
    }

    pub(super) fn assignment(&mut self) -> Option<Block> {
        Some(vec![self.assign_to(self.number_place(Use::Write, None)?)])
    }

    /// Names a value for the statements that follow.
    pub(super) fn definition(&mut self) -> Option<Block> {
        let (mut block, is_uniform) = (Block::new(), self.dice.chance(30));
        if self.dice.chance(50) {
            self.bind_bounded(
                self.uniform_if(is_uniform, || self.below(self.dice.between(2, 300))),
                &mut block,
            );
        } else {
            let value =
                self.uniform_if(is_uniform, || self.number(self.number_type(), self.depth()));
            let expr = self.bind(value, &mut block);
            self.scope.fixed.push(Fixed { expr, is_uniform });
        }
        Some(block)
    }

    /// Reads a place and then overwrites it. The old value lives on.
    pub(super) fn swap(&mut self) -> Option<Block> {
        let in_memory = |it: &Expr| it.ty.is_number() && !matches!(it.op, Op::Variable(_));
        let place = self.place(Use::Write, in_memory)?;
        let variables = || self.scope.variables.iter().filter(|it| it.ty.is_number());
        let alike = self.dice.among(variables().filter(|it| it.ty == place.ty));
        let keeper = alike.or_else(|| self.dice.among(variables()))?.clone();
        let read = Stmt::Assign(keeper.clone(), self.converted(place.clone(), keeper.ty.number()));
        let fresh = Stmt::Assign(place.clone(), self.number(place.ty.number(), 0));
        let block = vec![read, if self.dice.chance(70) { fresh } else { self.assign_to(place) }];
        Some(if self.dice.chance(70) {
            vec![Stmt::If(self.condition(0), block, Vec::new())]
        } else {
            block
        })
    }

    /// Goes to one element several times, by different pointers.
    pub(super) fn revisit(&mut self) -> Option<Block> {
        let view = self.dice.among(&self.scope.views)?;
        let Sharing::Owned(layout) = self.scope.sharing(view) else { return None };
        let allocation = view.allocation.filter(|&it| self.routes[it] > 1)?;
        let aliases: Vec<_> =
            self.scope.views.iter().filter(|it| it.allocation == Some(allocation)).collect();
        let index = self.own_index(layout);
        let visit = |turn: usize| {
            let place = match self.dice.chance(if aliases.len() > 1 { 20 } else { 70 }) {
                true => {
                    self.place(Use::Write, |it| it.ty == view.element && it.op == Op::Target)?
                }
                false => aliases[turn % aliases.len()].at(index.clone()),
            };
            let place = self.number_within(place);
            if self.dice.chance(25) {
                self.consume(place)
            } else {
                Some(self.update(place.clone(), self.number(place.ty.number(), 0)))
            }
        };
        let first = self.dice.index(2);
        (first..first + 3).map(visit).collect()
    }

    fn copy(&self, is_wanted: impl Fn(&Type) -> bool) -> Option<Block> {
        let place = self.place(Use::Write, |it| is_wanted(&it.ty) && self.dice.chance(70))?;
        let value = self.value(&place.ty, 0).filter(|value| *value != place)?;
        Some(vec![Stmt::Assign(place, value)])
    }

    pub(super) fn record_copy(&mut self) -> Option<Block> {
        self.copy(|ty| matches!(ty, Type::Record(_)))
    }

    pub(super) fn pointer_assignment(&mut self) -> Option<Block> {
        self.copy(|ty| {
            matches!(ty, Type::Pointer(_)) || matches!(ty, Type::Record(_)) && ty.holds_pointers()
        })
    }
}
