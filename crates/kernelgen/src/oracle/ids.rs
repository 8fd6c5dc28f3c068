//! Where a work-item is in its range.

use crate::language::Query;
use crate::setup::NdRange;

/// Every position, with x changing fastest.
pub fn grid([width, height, depth]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..width * height * depth).map(move |n| [n % width, n / width % height, n / width / height])
}

pub fn linear(position: [usize; 3], sizes: [usize; 3]) -> usize {
    (position[2] * sizes[1] + position[1]) * sizes[0] + position[0]
}

#[derive(Clone, Copy)]
pub struct Group {
    pub range: NdRange,
    pub id: [usize; 3],
    pub sub_group_size: usize,
}

impl Group {
    pub fn sizes(&self) -> [usize; 3] {
        let NdRange { global, local, .. } = self.range;
        [0, 1, 2].map(|axis| local[axis].min(global[axis] - self.id[axis] * local[axis]))
    }

    pub fn answer(&self, query: Query, axis: usize, local_id: [usize; 3]) -> usize {
        let (range, sizes, width) = (&self.range, self.sizes(), self.sub_group_size);
        let position = [0, 1, 2].map(|axis| self.id[axis] * range.local[axis] + local_id[axis]);
        let (member, members) = (linear(local_id, sizes), sizes.iter().product::<usize>());
        match query {
            Query::GlobalId => range.offset[axis] + position[axis],
            Query::GlobalSize => range.global[axis],
            Query::GlobalOffset => range.offset[axis],
            Query::LocalId => local_id[axis],
            Query::LocalSize => sizes[axis],
            Query::EnqueuedLocalSize => range.local[axis],
            Query::GroupId => self.id[axis],
            Query::NumGroups => range.groups()[axis],
            Query::GlobalLinearId => linear(position, range.global),
            Query::LocalLinearId => member,
            Query::SubGroupId => member / width,
            Query::SubGroupLocalId => member % width,
            Query::SubGroupSize => width.min(members - member / width * width),
            Query::NumSubGroups => members.div_ceil(width),
        }
    }
}
