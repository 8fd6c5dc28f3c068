//! Chooses the ranges of the launches, and makes ids from them.

use super::scope::Bounded;
use super::{Feature, Generator};
use crate::language::{Block, Expr, Math, Query, Scalar};
use crate::setup::{Launch, NdRange};

/// More would only slow the oracle.
const MOST_ITEMS: usize = 200;

impl Generator<'_> {
    pub(super) fn choose_ranges(&mut self) {
        let dimensions = self.dice.weighted(&[(13, 1), (5, 2), (2, 3)]);
        let dimensions = if self.has(Feature::SubGroups) && !self.abilities.sub_groups_span_rows {
            1
        } else {
            dimensions
        };
        let first = self.range(dimensions);
        let second = self.has(Feature::SecondLaunch).then(|| match self.dice.chance(30) {
            true => first,
            false => self.range(dimensions),
        });
        let launch = |range| Launch { range, arguments: Vec::new() };
        self.case.setup.launches = [first].into_iter().chain(second).map(launch).collect();
    }

    fn range(&self, dimensions: usize) -> NdRange {
        let dice = self.dice;
        let sides: &[usize] = match dimensions {
            1 => &[64, 64, 32, 32, 32, 16, 16, 16, 8, 8, 128, 24, 67, 48, 7, 13, 3, 1, 100],
            2 => &[8, 8, 16, 16, 4, 4, 2, 32, 1, 3, 5, 12],
            _ => &[4, 4, 8, 2, 2, 1, 3, 16],
        };
        loop {
            let leaves_local_open = !self.has(Feature::Groups) && dice.chance(15);
            let mut range = NdRange {
                dimensions,
                offset: [0; 3],
                global: [1; 3],
                local: [1; 3],
                leaves_local_open,
            };
            for axis in 0..dimensions {
                let side = dice.pick(sides);
                let is_partial =
                    leaves_local_open || self.tries(Feature::PartialGroups, 70 / dimensions as u64);
                range.local[axis] = side;
                range.global[axis] = side * dice.pick(&[1, 1, 2, 2, 3])
                    + if is_partial { dice.index(side) } else { 0 };
                if self.tries(Feature::Offsets, 70) {
                    let far = dice.pick(&[1 << 31, 1 << 32]) - dice.index(70);
                    range.offset[axis] = if dice.chance(15) { far } else { dice.index(70) };
                }
            }
            if range.global.iter().product::<usize>() <= MOST_ITEMS {
                return range;
            }
        }
    }

    /// The greatest value in any launch.
    pub(super) fn most(&self, measure: impl Fn(&NdRange) -> usize) -> u64 {
        self.case.setup.launches.iter().map(|launch| measure(&launch.range)).max().unwrap_or(1)
            as u64
    }

    pub(super) fn dimensions(&self) -> usize {
        self.case.setup.launches[0].range.dimensions
    }

    pub(super) fn most_items(&self) -> u64 {
        self.most(|range| range.global.iter().product())
    }

    pub(super) fn most_group_items(&self) -> u64 {
        self.most(|range| range.local.iter().product())
    }

    pub(super) fn index_type(&self) -> Scalar {
        self.dice.weighted(&[
            (4, Scalar::UInt),
            (4, Scalar::Int),
            (3, Scalar::ULong),
            (1, Scalar::Long),
        ])
    }

    fn position(&self, query: Query, axis: usize) -> Expr {
        let id = Expr::query(query, axis);
        match query == Query::GlobalId && self.has(Feature::Offsets) {
            true => id.with(Math::Subtract, Expr::query(Query::GlobalOffset, axis)),
            false => id,
        }
    }

    /// Numbers all positions, in which any axis may change fastest.
    pub(super) fn linear(&self, id: Query, size: Query) -> Expr {
        let (ty, slowest_first) = (self.index_type(), (0..self.dimensions()).rev());
        let axes = if self.dice.chance(30) {
            self.dice.shuffled(slowest_first)
        } else {
            slowest_first.collect()
        };
        axes[1..].iter().fold(self.position(id, axes[0]).cast(ty), |sum, &axis| {
            sum.with(Math::Multiply, Expr::query(size, axis))
                .with(Math::Add, self.position(id, axis))
        })
    }

    pub(super) fn group_items(&self) -> Expr {
        let sides = (0..self.dimensions()).map(|axis| Expr::query(Query::LocalSize, axis));
        sides
            .reduce(|product, side| product.with(Math::Multiply, side))
            .expect("a range has an axis")
    }

    /// Gives the kernel its ids.
    pub(super) fn number_items(&mut self, body: &mut Block) {
        let mut ids =
            vec![(Query::GlobalId, Query::GlobalSize, Query::GlobalLinearId, self.most_items())];
        if self.has(Feature::Groups) {
            ids.push((
                Query::LocalId,
                Query::LocalSize,
                Query::LocalLinearId,
                self.most_group_items(),
            ));
        }
        for (id, size, linear, count) in ids {
            let expr = match self.dice.chance(15) {
                true => Expr::query(linear, 0).cast(self.index_type()),
                false => self.linear(id, size),
            };
            let id = self.bind_bounded(Bounded { expr, most: count - 1, is_uniform: false }, body);
            self.scope.ids.push(id);
        }
    }

    /// The answer of a work-item function.
    pub(super) fn queried(&self) -> Bounded {
        use Query::*;
        let axis = self.dice.index(self.dimensions());
        let (items, side) = (self.most(|it| it.global[axis]), self.most(|it| it.local[axis]));
        let (groups, members) = (self.most(|it| it.groups()[axis]), self.most_group_items());
        let [of_groups, of_sub_groups] =
            [Feature::Groups, Feature::SubGroups].map(|it| u64::from(self.has(it)));
        let varying = u64::from(!self.wants_uniform.get());
        let (query, most, is_uniform) = self.dice.weighted(&[
            (6 * varying, (GlobalId, items - 1, false)),
            (1, (GlobalSize, items, true)),
            (6 * of_groups * varying, (LocalId, side - 1, false)),
            (of_groups, (LocalSize, side, true)),
            (of_groups, (EnqueuedLocalSize, side, true)),
            (3 * of_groups, (GroupId, groups - 1, true)),
            (of_groups, (NumGroups, groups, true)),
            (3 * of_sub_groups * varying, (SubGroupId, members - 1, false)),
            (4 * of_sub_groups * varying, (SubGroupLocalId, members - 1, false)),
            (of_sub_groups * varying, (SubGroupSize, members, false)),
            (of_sub_groups, (NumSubGroups, members, true)),
        ]);
        Bounded { expr: self.position(query, axis).cast(self.index_type()), most, is_uniform }
    }
}
