//! Simplifies what the host does.

use crate::case::{Case, edited};
use crate::setup::NdRange;

pub fn simpler(case: &Case, site: usize) -> Option<Vec<Case>> {
    let launches = &case.setup.launches;
    if site == 0 {
        let without = |index| edited(case, |case| _ = case.setup.launches.remove(index));
        return Some((0..launches.len()).filter(|_| launches.len() > 1).map(without).collect());
    }
    let range = launches.get(site - 1)?.range;
    let one_group = [0, 1, 2].map(|axis| range.global[axis].min(range.local[axis]));
    let ranges = [NdRange { offset: [0; 3], ..range }, NdRange { global: one_group, ..range }];
    Some(
        ranges.map(|range| edited(case, |case| case.setup.launches[site - 1].range = range)).into(),
    )
}
