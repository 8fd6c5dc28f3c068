//! Branches, loops, and the ways out of them.

use super::Generator;
use super::scope::Bounded;
use crate::language::{Block, Expr, Math, Relation, Scalar, Stmt};

/// The most times that work-items run one statement, all told.
const MOST_VISITS: u64 = 4000;

impl Generator<'_> {
    pub(super) fn test(&self, is_uniform: bool) -> Expr {
        self.uniform_if(is_uniform, || self.condition(1))
    }

    pub(super) fn branch(&mut self) -> Option<Block> {
        self.scoped(|it| {
            let is_uniform = it.choose_uniformity();
            let (test, then) = (it.test(is_uniform), it.block());
            let otherwise = if it.dice.chance(35) { it.block() } else { Vec::new() };
            Some(vec![Stmt::If(test, then, otherwise)])
        })
    }

    pub(super) fn exit(&mut self) -> Option<Block> {
        let phase = self.scope.phase;
        let mut open =
            self.scope.exits.iter().filter(|exit| exit.together_in.is_none_or(|it| it == phase));
        let exit = if self.dice.chance(30) { open.next_back() } else { self.dice.among(open) }?;
        let is_uniform = exit.together_in.is_some();
        let mut test = self.test(is_uniform);
        // Those who leave the kernel store no results, so few should.
        if exit.jump == Stmt::Return(None) {
            test = test.and_then(self.test(is_uniform));
        }
        Some(vec![Stmt::If(test, vec![exit.jump.clone()], Vec::new())])
    }

    /// How often a loop may go round, as a value that it cannot change. Notes the cost in the scope.
    pub(super) fn rounds(&mut self, is_uniform: bool, before: &mut Block) -> Option<Bounded> {
        let most = (MOST_VISITS / self.scope.visits).min(70);
        if most < 2 {
            return None;
        }
        let is_uniform = is_uniform || self.dice.chance(50);
        let known = self
            .scope
            .bounded
            .iter()
            .filter(|it| (2..=most).contains(&it.most) && (it.is_uniform || !is_uniform));
        let count = self.scope.count.clone().filter(|it| it.most <= most && self.dice.chance(60));
        let rounds = match (count.or_else(|| self.dice.among(known).cloned()), self.dice.below(10))
        {
            (Some(known), 0..=7) => known,
            (_, 0..=2 | 8) => {
                Bounded::constant(Scalar::Int, self.dice.pick(&[2, 3, 4, 8, 33, 70]).min(most))
            }
            _ => {
                let rounds = self.uniform_if(is_uniform, || self.below(most.min(7) + 1));
                Bounded { expr: self.bind(rounds.expr, before), ..rounds }
            }
        };
        self.scope.is_in_loop = true;
        self.scope.visits *= rounds.most.max(1);
        Some(rounds)
    }

    /// Opens a loop's scope. Gives the test and the step of a counter that `before` sets.
    pub(super) fn open_loop(
        &mut self,
        is_uniform: bool,
        before: &mut Block,
    ) -> Option<(Expr, Stmt)> {
        let rounds = self.rounds(is_uniform, before)?;
        let (ty, stride) = (self.index_type(), self.dice.pick(&[1, 1, 1, 1, 2, 3]));
        let end = rounds.expr.cast(ty);
        let start = match self.dice.chance(20) {
            true => self.uniform_if(is_uniform, || self.fitted(self.fact(), 3)),
            false => Bounded::constant(ty, 0),
        };
        let (counter, test, step);
        if ty.is_signed() && stride == 1 && self.dice.chance(25) {
            counter = self.bind(end.by(Math::Max, 1), before);
            (test, step) = (counter.clone().is(Relation::Greater, 0), Math::Subtract);
        } else {
            counter = self.bind(start.expr.cast(ty), before);
            (test, step) = (counter.clone().compare(Relation::Less, end), Math::Add);
        }
        let (most, is_uniform) =
            (rounds.most.max(2) + stride, rounds.is_uniform && start.is_uniform);
        self.scope.bounded.push(Bounded { expr: counter.clone(), most, is_uniform });
        self.scope.allow_exit(Stmt::Break);
        self.scope.allow_exit(Stmt::Continue);
        Some((test, Stmt::Assign(counter.clone(), counter.by(step, stride))))
    }

    pub(super) fn counted_loop(&mut self) -> Option<Block> {
        self.scoped(|it| {
            let (mut block, is_uniform) = (Block::new(), it.choose_uniformity());
            let (mut test, step) = it.open_loop(is_uniform, &mut block)?;
            if it.dice.chance(15) {
                test = test.and_then(it.test(is_uniform));
            }
            let body = it.block();
            block.push(match it.dice.below(5) {
                0 => Stmt::DoWhile([vec![step], body].concat(), test),
                1 => Stmt::For { test, step: Vec::new(), body: [vec![step], body].concat() },
                _ => Stmt::For { test, step: vec![step], body },
            });
            Some(block)
        })
    }
}
