//! Statements that move data.

use super::Generator;
use super::numbers::wrapping;
use super::places::Use;
use super::scope::Fixed;
use crate::language::{Block, Expr, Math, Op, Stmt, Type};

impl Generator<'_> {
    fn depth(&self) -> u32 {
        self.dice.weighted(&[(3, 0), (5, 1), (3, 2), (1, 3)])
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
        let block = vec![read, self.assign_to(place)];
        Some(if self.dice.chance(50) {
            vec![Stmt::If(self.condition(1), block, Vec::new())]
        } else {
            block
        })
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
