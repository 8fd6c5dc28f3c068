//! The regions of an object that the application has mapped.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::Layout;
use crate::sync::Mutex;
use crate::{Result, ensure, error};

/// This many regions for writing are compared one by one, which spares a look at each of their rows.
const MOST_UNINDEXED: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Mapping {
    pub layout: Layout,
    pub writable: bool,
}

#[derive(Default)]
pub struct Mappings(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the address that the application got, which it may get many times.
    by_address: BTreeMap<u64, SmallVec<[Mapping; 1]>>,
    count: u32,
    /// No mapping spans more bytes.
    longest: u64,
    /// The first few claimed regions.
    claimed: Vec<Layout>,
    /// The end of each run of bytes in the other claimed regions, by its start.
    claimed_runs: BTreeMap<usize, usize>,
}

impl Mappings {
    pub fn count(&self) -> u32 {
        self.0.lock().count
    }

    pub(crate) fn covers(&self, address: u64) -> bool {
        let reaches = |(&start, same_address): (&u64, &SmallVec<[Mapping; 1]>)| {
            same_address.iter().any(|mapping| address - start < mapping.layout.span().len() as u64)
        };
        let state = self.0.lock();
        state.by_address.range(address.saturating_sub(state.longest)..=address).rev().any(reaches)
    }

    /// Reserves a region for one mapping that writes, until [`Self::unclaim`].
    pub(crate) fn claim(&self, layout: Layout) -> Result<()> {
        let mut state = self.0.lock();
        let is_claimed = |run: Range<usize>| {
            state.claimed_runs.range(..run.end).next_back().is_some_and(|(_, &end)| end > run.start)
        };
        let overlaps = state.claimed.iter().any(|other| other.overlaps(layout))
            || (is_claimed(layout.span()) && runs(layout).any(is_claimed));
        ensure!(!overlaps, CL_INVALID_OPERATION, "a part of the region is mapped for writing");
        if state.claimed.len() < MOST_UNINDEXED {
            state.claimed.push(layout);
        } else {
            state.claimed_runs.extend(runs(layout).map(|run| (run.start, run.end)));
        }
        Ok(())
    }

    pub(crate) fn unclaim(&self, layout: Layout) {
        let mut state = self.0.lock();
        match state.claimed.iter().position(|other| *other == layout) {
            Some(index) => _ = state.claimed.swap_remove(index),
            None => runs(layout).for_each(|run| _ = state.claimed_runs.remove(&run.start)),
        }
    }

    pub(crate) fn add(&self, address: u64, mapping: Mapping) {
        let mut state = self.0.lock();
        state.by_address.entry(address).or_default().push(mapping);
        state.count += 1;
        state.longest = state.longest.max(mapping.layout.span().len() as u64);
    }

    /// Ends a mapping, unless `unmap` fails.
    pub(crate) fn end<T>(
        &self,
        address: u64,
        unmap: impl FnOnce(Mapping) -> Result<T>,
    ) -> Result<T> {
        let mapping = self.take(address);
        let mapping =
            mapping.ok_or_else(|| error!(CL_INVALID_VALUE, "{address:#x} is not mapped here"))?;
        unmap(mapping).inspect_err(|_| self.add(address, mapping))
    }

    fn take(&self, address: u64) -> Option<Mapping> {
        let mut state = self.0.lock();
        let same_address = state.by_address.get_mut(&address)?;
        let mapping = same_address.pop();
        if same_address.is_empty() {
            state.by_address.remove(&address);
        }
        state.count -= 1;
        if state.count == 0 {
            state.longest = 0;
        }
        mapping
    }
}

/// The rows, or all of them as one where they touch.
fn runs(layout: Layout) -> impl Iterator<Item = Range<usize>> {
    if layout.has_gaps() { layout } else { Layout::linear(layout.offset, layout.span().len()) }
        .row_spans()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_agree_with_comparing_every_pair() {
        let (mappings, mut model) = (Mappings::default(), Vec::<Layout>::new());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let origin = [random.usize(..30), random.usize(..30), random.usize(..3)];
            let region =
                [*random.choice(&[1, 2, 3, 32]).unwrap(), random.usize(1..3), random.usize(1..3)];
            let layout = Layout::rect(origin, region, 32, 32 * 32).unwrap();
            let is_free = !model.iter().any(|other| other.overlaps(layout));
            assert_eq!(mappings.claim(layout).is_ok(), is_free);
            model.extend(is_free.then_some(layout));
            if model.len() > 10 * MOST_UNINDEXED {
                mappings.unclaim(model.swap_remove(random.usize(..model.len())));
            }
        }
    }
}
