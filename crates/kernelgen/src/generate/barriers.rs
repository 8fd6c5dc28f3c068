//! Barriers, and what work-items share across them.

use super::scope::{Phase, Sharing};
use super::{Feature, Generator};
use crate::language::*;

/// Reached without a subscript, which might read what others are writing.
fn first_number(place: Expr) -> Expr {
    match place.ty {
        Type::Record(_) => first_number(place.field(0)),
        Type::Array(..) => first_number(place.at(Expr::int(0))),
        _ => place,
    }
}

impl Generator<'_> {
    /// Fences at least the address spaces in which the group shares something.
    pub(super) fn barrier_into(&mut self, phase: Phase) -> Stmt {
        self.scope.phase = phase;
        let fences_global = self.shares_global_memory || self.dice.chance(25);
        let fences_local = self.has(Feature::LocalMemory) || !fences_global;
        let barrier = Collective::Barrier { fences_local, fences_global };
        Stmt::Evaluate(Expr::new(Op::Collective(Team::WorkGroup, barrier), Type::Void, []))
    }

    /// A barrier, often with a use of what the group shares as the new phase allows.
    pub(super) fn barrier(&mut self) -> Option<Block> {
        let phase = match self.scope.phase {
            _ if self.tries(Feature::Atomics, 30) => Phase::Accumulated(self.commuting_atomic()),
            Phase::ReadOnly if self.dice.chance(85) => Phase::Owned,
            _ => Phase::ReadOnly,
        };
        let mut block = vec![self.barrier_into(phase)];
        let shared = self.scope.views.iter().filter(|it| matches!(it.sharing, Sharing::Phased(_)));
        if let Some(view) = self.dice.among(shared).filter(|_| self.dice.chance(75)) {
            block.extend(match self.scope.sharing(view) {
                Sharing::Owned(layout) => {
                    Some(self.assign_to(self.number_within(self.own_element(view, layout))))
                }
                Sharing::ReadOnly => {
                    self.consume(self.number_within(view.at(self.below(view.length).expr)))
                }
                _ => self.accumulation(),
            });
        }
        Some(block)
    }

    /// The lower part of what the group shares takes in the upper one: once, or halving to the end.
    pub(super) fn fold(&mut self) -> Option<Block> {
        let shared = self.scope.views.iter().filter(|it| matches!(it.sharing, Sharing::Phased(_)));
        let (view, id, phase) =
            (self.dice.among(shared)?.clone(), self.scope.ids[1].clone(), self.scope.phase);
        let mut block = vec![self.barrier_into(phase)];
        let half = match self.dice.chance(50) {
            true => Expr::int(view.length / 2),
            false => self.uniform_if(true, || self.below(view.length / 2 + 1).expr),
        };
        let half = self.bind(half, &mut block);
        let [lower, upper] = [id.clone(), id.clone().with(Math::Add, half.clone())]
            .map(|index| first_number(view.at(index)));
        let merge = Stmt::If(
            id.compare(Relation::Less, half.clone()),
            vec![self.update(lower, upper)],
            Vec::new(),
        );
        let body = vec![merge, self.barrier_into(phase)];
        let step = vec![Stmt::Assign(half.clone(), half.clone().by(Math::ShiftRight, 1))];
        block.extend(if self.dice.chance(50) {
            body
        } else {
            vec![Stmt::For { test: half.is(Relation::Greater, 0), step, body }]
        });
        Some(block)
    }
}
