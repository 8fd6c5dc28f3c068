//! Which memories hold the newest bytes of each part of a store.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Every byte is written and none is read.
    Overwrite,
}

/// A set of memories, by their numbers.
pub type Holders = u64;

/// Maps the start of each run of bytes to its holders. Neighbours differ.
pub struct Validity(BTreeMap<usize, Holders>);

impl Validity {
    pub fn new(holders: Holders) -> Self {
        Self(BTreeMap::from([(0, holders)]))
    }

    fn at(&self, offset: usize) -> Holders {
        *self.0.range(..=offset).next_back().expect("a run starts at 0").1
    }

    /// The runs that an access needs and that `holder` lacks.
    pub fn missing(
        &self,
        bytes: Range<usize>,
        holder: Holders,
        access: Access,
    ) -> Vec<(Range<usize>, Holders)> {
        let mut runs = if access == Access::Overwrite { Vec::new() } else { self.runs(bytes) };
        runs.retain(|(_, holders)| holders & holder == 0);
        runs
    }

    fn runs(&self, bytes: Range<usize>) -> Vec<(Range<usize>, Holders)> {
        let inner = || self.0.range(bytes.start + 1..bytes.end).map(|(&start, _)| start);
        let starts = [bytes.start].into_iter().chain(inner());
        let ends = inner().chain([bytes.end]);
        starts.zip(ends).map(|(start, end)| (start..end, self.at(start))).collect()
    }

    pub fn set(&mut self, bytes: Range<usize>, holders: Holders) {
        let after = self.at(bytes.end);
        self.0.extract_if(bytes.start..=bytes.end, |_, _| true).for_each(drop);
        if bytes.start == 0 || self.at(bytes.start) != holders {
            self.0.insert(bytes.start, holders);
        }
        if after != holders {
            self.0.insert(bytes.end, after);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_match_a_byte_by_byte_model() {
        let (mut validity, mut model, mut seed) = (Validity::new(1), [1; 24], 7_usize);
        for _ in 0..500 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            let (start, holders) = ((seed >> 20) % 24, 1 + (seed >> 50) as u64 % 3);
            let bytes = start..start + 1 + (seed >> 35) % (24 - start);
            validity.set(bytes.clone(), holders);
            model[bytes].fill(holders);
            let runs = validity.runs(0..24);
            let flat: Vec<_> = runs.iter().flat_map(|run| run.0.clone().map(|_| run.1)).collect();
            assert_eq!(flat, model);
            assert!(runs.windows(2).all(|pair| pair[0].1 != pair[1].1));
        }
    }
}
