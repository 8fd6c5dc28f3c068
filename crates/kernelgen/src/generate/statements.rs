//! Chooses among the productions for statements.

use super::scope::Scope;
use super::{Feature, Generator};
use crate::language::Block;

const DEEPEST: u32 = 4;

/// `None` if the scope lacks what it needs.
type Production<'a> = fn(&mut Generator<'a>) -> Option<Block>;

impl<'a> Generator<'a> {
    pub(super) fn statement(&mut self) -> Block {
        self.statements_left -= 1;
        let if_on = |feature, weight| if self.has(feature) { weight } else { 0 };
        let nests = u64::from(self.statements_left >= 0 && self.scope.depth < DEEPEST);
        let together = u64::from(self.scope.is_convergent);
        let productions: &[(u64, Production<'a>)] = &[
            (20, Self::assignment),
            (3, Self::definition),
            (20, Self::revisit),
            (if_on(Feature::Swaps, 12), Self::swap),
            (if_on(Feature::Structs, 5) + if_on(Feature::Unions, 2), Self::record_copy),
            (if_on(Feature::Pointers, 5), Self::pointer_assignment),
            (if_on(Feature::Atomics, 16), Self::atomic),
            (together * if_on(Feature::Barriers, 18), Self::barrier),
            (together * if_on(Feature::Barriers, 5), Self::fold),
            (together * if_on(Feature::WorkGroupFunctions, 14), Self::work_group_function),
            (together * if_on(Feature::SubGroups, 16), Self::sub_group_function),
            (if_on(Feature::Exits, 1 + 4 * u64::from(self.scope.depth > 0)), Self::exit),
            (nests * 9, Self::branch),
            (if_on(Feature::Guards, if self.scope.is_in_loop { 90 } else { 6 }), Self::guarded),
            (self.scope.claims.len().min(1) as u64 * 10, Self::claimed),
            (nests * if_on(Feature::Loops, 22), Self::counted_loop),
            (nests * if_on(Feature::Switches, 7), Self::switch),
            (
                nests * (if_on(Feature::Switches, 3) + if_on(Feature::Gotos, 3)),
                Self::loop_with_entries,
            ),
            (nests * if_on(Feature::Gotos, 16), Self::state_machine),
            (nests * if_on(Feature::Gotos, 2), Self::escapable),
            (nests * if_on(Feature::Helpers, 10), Self::call),
        ];
        let productions = productions.to_vec();
        loop {
            if let Some(block) = self.dice.weighted(&productions)(self) {
                return block;
            }
        }
    }

    /// Runs `make` in an inner scope.
    pub(super) fn scoped<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer: Scope = self.scope.clone();
        let made = make(self);
        self.scope = outer;
        made
    }

    /// A few statements that end in the phase in which they start.
    pub(super) fn block(&mut self) -> Block {
        self.scoped(|it| {
            let (phase, mut block) = (it.scope.phase, Block::new());
            it.scope.depth += 1;
            block.extend(it.statement());
            while it.statements_left > 0 && it.dice.chance(50) {
                block.extend(it.statement());
            }
            if it.scope.phase != phase {
                block.push(it.barrier_into(phase));
            }
            block
        })
    }

    /// Decides whether a construct's tests are uniform, and notes in the scope if they are not.
    pub(super) fn choose_uniformity(&mut self) -> bool {
        let is_uniform = self.dice.chance(if self.scope.is_convergent { 55 } else { 20 });
        if !is_uniform {
            self.scope.diverge();
        }
        is_uniform
    }
}
