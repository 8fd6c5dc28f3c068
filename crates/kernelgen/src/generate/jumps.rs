//! Switches and gotos, and the loops with several entries that they make.

use super::{Feature, Generator};
use crate::language::{Block, Expr, Math, Relation, Scalar, Stmt};

fn jump_if(test: Expr, label: usize) -> Stmt {
    Stmt::If(test, vec![Stmt::Goto(label)], Vec::new())
}

impl Generator<'_> {
    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    /// A value to switch on, and some cases for it.
    fn cases(&self, is_uniform: bool, count: usize) -> (Expr, Vec<Stmt>) {
        let end = count as u64 + self.dice.below(3);
        let value = self.uniform_if(is_uniform, || self.below(end).expr);
        let values = (0..end).map(Some).chain(self.dice.chance(60).then_some(None));
        (value, self.dice.shuffled(values).into_iter().take(count).map(Stmt::Case).collect())
    }

    pub(super) fn switch(&mut self) -> Option<Block> {
        self.scoped(|it| {
            let (is_uniform, mut body) = (it.choose_uniformity(), Block::new());
            let (value, cases) = it.cases(is_uniform, it.dice.pick(&[2, 2, 3, 3, 5]));
            it.scope.allow_exit(Stmt::Break);
            for case in cases {
                body.push(case);
                if it.dice.chance(80) {
                    body.extend(it.block());
                    body.extend(it.dice.chance(65).then_some(Stmt::Break));
                }
            }
            Some(vec![Stmt::Switch(value, body)])
        })
    }

    /// A loop into whose body a switch or gotos lead.
    pub(super) fn loop_with_entries(&mut self) -> Option<Block> {
        self.scoped(|it| {
            let (is_uniform, mut block, mut body) =
                (it.choose_uniformity(), Block::new(), Block::new());
            let count = 2 + it.dice.index(2);
            let (value, mut entries) = it.cases(is_uniform, count);
            let tests: Vec<_> = (1..count).map(|_| it.test(is_uniform)).collect();
            let (test, step) = it.open_loop(is_uniform, &mut block)?;
            let by_goto = !it.has(Feature::Switches) || it.tries(Feature::Gotos, 50);
            if by_goto {
                entries = vec![Stmt::Label(it.label())];
                for test in tests {
                    let label = it.label();
                    block.push(jump_if(test, label));
                    entries.push(Stmt::Label(label));
                }
            }
            for (index, entry) in entries.into_iter().enumerate() {
                let part = [vec![entry], it.block()].concat();
                match index > 0 && it.dice.chance(20) {
                    true => body.push(Stmt::If(it.test(is_uniform), part, Vec::new())),
                    false => body.extend(part),
                }
            }
            let rounds = Stmt::For { test, step: vec![step], body };
            block.push(if by_goto { rounds } else { Stmt::Switch(value, vec![rounds]) });
            Some(block)
        })
    }

    /// Blocks that jump to each other until their fuel is spent.
    pub(super) fn state_machine(&mut self) -> Option<Block> {
        self.scoped(|it| {
            let (is_uniform, mut block) = (it.choose_uniformity(), Block::new());
            let rounds = it.rounds(is_uniform, &mut block)?;
            let fuel =
                rounds.clone().map(rounds.most + 2, |it| it.cast(Scalar::Int).by(Math::Add, 2));
            let fuel = it.bind_bounded(fuel, &mut block);
            let (states, end): (Vec<_>, _) =
                ((0..it.dice.pick(&[2, 3, 3, 3, 4])).map(|_| it.label()).collect(), it.label());
            it.scope.allow_exit(Stmt::Goto(end));
            for &state in &states[1..] {
                block.extend(it.dice.chance(70).then(|| jump_if(it.test(is_uniform), state)));
            }
            // Work-items in different states have spent different amounts.
            if let Some(fuel) = it.scope.bounded.last_mut() {
                fuel.is_uniform = is_uniform;
            }
            for &state in &states {
                block.push(Stmt::Label(state));
                block.extend(it.block());
                block.push(Stmt::Assign(fuel.clone(), fuel.clone().by(Math::Subtract, 1)));
                block.push(jump_if(fuel.clone().is(Relation::AtMost, 0), end));
                block.push(jump_if(it.test(is_uniform), it.dice.pick(&states)));
                block.extend(it.dice.chance(60).then(|| Stmt::Goto(it.dice.pick(&states))));
            }
            block.push(Stmt::Label(end));
            Some(block)
        })
    }

    /// A block that may be left from any depth.
    pub(super) fn escapable(&mut self) -> Option<Block> {
        self.scoped(|it| {
            let (is_uniform, end) = (it.choose_uniformity(), it.label());
            it.scope.allow_exit(Stmt::Goto(end));
            let (first, exit) = (it.block(), jump_if(it.test(is_uniform), end));
            Some([first, vec![exit], it.block(), vec![Stmt::Label(end)]].concat())
        })
    }
}
