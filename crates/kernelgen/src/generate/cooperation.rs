//! Barriers, collective functions and atomics.

use super::places::Use;
use super::scope::{Fixed, Phase, Sharing, suits_atomics};
use super::{Feature, Generator};
use crate::language::*;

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

    pub(super) fn work_group_function(&mut self) -> Option<Block> {
        self.collective(Team::WorkGroup)
    }

    pub(super) fn sub_group_function(&mut self) -> Option<Block> {
        self.collective(Team::SubGroup)
    }

    fn collective(&mut self, team: Team) -> Option<Block> {
        use Collective::*;
        let op = self.dice.pick(&[Math::Add, Math::Add, Math::Min, Math::Max]);
        let shuffles = u64::from(team == Team::SubGroup && self.abilities.shuffles);
        let function = self.dice.weighted(&[
            (4, Reduce(op)),
            (2, ScanInclusive(op)),
            (2, ScanExclusive(op)),
            (1, Any),
            (1, All),
            (3, Broadcast),
            (4 * shuffles, Shuffle),
        ]);
        let scalar = self.number_type().scalar;
        let integer = Scalar::integer(scalar.size().max(4), scalar.is_signed() && op != Math::Add);
        let mut operands = vec![match function {
            Any | All => self.condition(1),
            Broadcast | Shuffle if scalar.size() >= 4 => self.number(scalar.into(), 1),
            _ => self.number(integer.into(), 1),
        }];
        if matches!(function, Broadcast | Shuffle) {
            let sizes = match team {
                Team::SubGroup => vec![Expr::query(Query::SubGroupSize, 0)],
                Team::WorkGroup => {
                    (0..self.dimensions()).map(|axis| Expr::query(Query::LocalSize, axis)).collect()
                }
            };
            for size in sizes {
                let source = self.uniform_if(function == Broadcast, || self.below(64).expr);
                operands.push(source.cast(size.scalar()).with(Math::Remainder, size));
            }
        }
        let (ty, mut block) = (operands[0].ty.clone(), Block::new());
        let expr = self.bind(Expr::new(Op::Collective(team, function), ty, operands), &mut block);
        block.extend(self.consume(expr.clone()));
        let is_uniform =
            team == Team::WorkGroup && matches!(function, Reduce(_) | Any | All | Broadcast);
        self.scope.fixed.push(Fixed { expr, is_uniform });
        Some(block)
    }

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

    fn accumulation(&self) -> Option<Stmt> {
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
