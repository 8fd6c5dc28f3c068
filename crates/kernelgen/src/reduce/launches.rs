//! Simplifies what the host does.

use super::edited;
use crate::case::Case;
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

/// Removes a parameter that the kernel does not use.
pub fn without_argument(case: &Case, site: usize) -> Option<Vec<Case>> {
    let kernel = case.program.kernel();
    let is_unused = !kernel.variables().contains(kernel.parameters.get(site)?);
    let remove = |case: &mut Case| {
        case.program.functions.last_mut().expect("a program has a kernel").parameters.remove(site);
        case.setup.launches.iter_mut().for_each(|launch| _ = launch.arguments.remove(site));
    };
    Some(Vec::from_iter(is_unused.then(|| edited(case, remove))))
}
