//! Work-group and sub-group functions.

use super::Generator;
use super::scope::Fixed;
use crate::language::*;

impl Generator<'_> {
    pub(super) fn work_group_function(&mut self) -> Option<Block> {
        self.collective(Team::WorkGroup)
    }

    pub(super) fn sub_group_function(&mut self) -> Option<Block> {
        if self.dice.chance(65) {
            return self.sub_group_step();
        }
        // Whole sub-groups may go their own ways.
        let id = Expr::query(Query::SubGroupId, 0)
            .by(Math::Add, self.dice.below(3))
            .by(Math::Remainder, 3);
        self.scoped(|it| {
            it.scope.diverge();
            let (mut block, body) = (Block::new(), it.sub_group_step()?);
            let left = it.bind(id, &mut block);
            let (test, step) = (
                left.clone().is(Relation::Greater, 0),
                Stmt::Assign(left.clone(), left.by(Math::Subtract, 1)),
            );
            block.push(match it.dice.chance(50) {
                true => Stmt::If(test, body, Vec::new()),
                false => Stmt::For { test, step: vec![step], body },
            });
            Some(block)
        })
    }

    fn sub_group_step(&mut self) -> Option<Block> {
        match self.scope.tray.clone().filter(|_| self.dice.chance(50)) {
            Some(tray) => self.hand_round(tray),
            None => self.collective(Team::SubGroup),
        }
    }

    /// Each work-item takes a value from another of its sub-group, through local memory.
    fn hand_round(&self, tray: Expr) -> Option<Block> {
        let barrier = Collective::Barrier { fences_local: true, fences_global: false };
        let barrier =
            Stmt::Evaluate(Expr::new(Op::Collective(Team::SubGroup, barrier), Type::Void, []));
        let [own, lane, size] = [Query::LocalLinearId, Query::SubGroupLocalId, Query::SubGroupSize]
            .map(|it| Expr::query(it, 0));
        let partner = self.below(64).expr.cast(Scalar::UInt).with(Math::Remainder, size);
        let taken =
            tray.clone().at(own.clone().with(Math::Subtract, lane).with(Math::Add, partner));
        let given = Stmt::Assign(tray.at(own), self.number(taken.ty.number(), 1));
        Some(vec![given, barrier.clone(), self.consume(taken)?, barrier])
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
}
