//! Atomic operations whose order does not matter.

use super::Generator;
use super::places::Use;
use super::scope::{Sharing, suits_atomics};
use crate::language::{Atomic, Block, Expr, Op, Space, Stmt};

impl Generator<'_> {
    pub(super) fn commuting_atomic(&self) -> Atomic {
        use Atomic::*;
        self.dice.pick(&[Add, Add, Add, Add, Sub, Min, Max, And, Or, Xor])
    }

    fn atomic_call(&self, op: Atomic, place: Expr) -> Option<Expr> {
        let ty = place.ty.number();
        if ty.size() == 8 && !self.abilities.long_atomics {
            return None;
        }
        let mut operands = vec![self.case.program.address_of(place)];
        operands.extend((0..=u32::from(op == Atomic::Cmpxchg)).map(|_| self.number(ty, 1)));
        let is_c11 = op != Atomic::Cmpxchg && self.abilities.c11_atomics && self.dice.chance(40);
        Some(Expr::new(Op::Atomic { op, is_c11 }, ty, operands))
    }

    pub(super) fn accumulation(&self) -> Option<Stmt> {
        let (view, op) = self.dice.among(self.scope.views.iter().filter_map(|view| {
            match self.scope.sharing(view) {
                Sharing::Accumulated(op) => Some((view, op)),
                _ => None,
            }
        }))?;
        let op = if op == Atomic::Add && self.dice.chance(10) { Atomic::Sub } else { op };
        self.atomic_call(op, view.at(self.below(view.length).expr)).map(Stmt::Evaluate)
    }

    /// Where nobody else goes, any atomic operation has a known result.
    pub(super) fn atomic(&mut self) -> Option<Block> {
        if self.dice.chance(80) {
            return Some(vec![self.accumulation()?]);
        }
        let is_shared =
            |it: &Expr| matches!(self.case.program.space_of(it), Space::Global | Space::Local);
        let place = self.place(Use::Keep, |it| suits_atomics(&it.ty) && is_shared(it))?;
        let op = self.dice.pick(&[
            self.commuting_atomic(),
            self.commuting_atomic(),
            Atomic::Xchg,
            Atomic::Cmpxchg,
        ]);
        let mut block = Block::new();
        let old = self.bind(self.atomic_call(op, place)?, &mut block);
        block.extend(self.consume(old));
        Some(block)
    }
}
