//! The regions of an object that the application has mapped.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::Layout;
use crate::sync::Mutex;
use crate::{Result, ensure, error};

#[derive(Clone, Copy)]
pub(crate) struct Mapping {
    pub layout: Layout,
    pub writable: bool,
}

/// By the address that the application got, which it may get many times.
#[derive(Default)]
pub struct Mappings(Mutex<BTreeMap<u64, SmallVec<[Mapping; 1]>>>);

impl Mappings {
    pub fn count(&self) -> u32 {
        self.0.lock().values().map(|same_address| same_address.len() as u32).sum()
    }

    pub(crate) fn covers(&self, address: u64) -> bool {
        let reaches = |(&start, same_address): (&u64, &SmallVec<[Mapping; 1]>)| {
            same_address.iter().any(|mapping| address - start < mapping.layout.span().len() as u64)
        };
        self.0.lock().range(..=address).any(reaches)
    }

    /// `layout` is relative to `base`, as those of all mappings are.
    pub(crate) fn check_writable(&self, base: u64, layout: Layout, is_image: bool) -> Result<()> {
        let (mappings, span) = (self.0.lock(), layout.span());
        let before_end = mappings.range(..base + span.end as u64).rev().flat_map(|entry| entry.1);
        // A buffer's regions for writing follow each other, but an image's may interleave.
        let overlaps = (before_end.filter(|other| other.writable).map(|other| other.layout))
            .take_while(|other| is_image || other.span().end > span.start)
            .any(|other| other.overlaps(layout));
        ensure!(!overlaps, CL_INVALID_OPERATION, "a part of the region is mapped for writing");
        Ok(())
    }

    pub(crate) fn add(&self, address: u64, mapping: Mapping) {
        self.0.lock().entry(address).or_default().push(mapping);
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
        let mut mappings = self.0.lock();
        let same_address = mappings.get_mut(&address)?;
        let mapping = same_address.pop();
        if same_address.is_empty() {
            mappings.remove(&address);
        }
        mapping
    }
}
