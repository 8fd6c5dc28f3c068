//! The memory that kernels can reach through pointers which they load, in all contexts of a checked process.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use ferrule_binary::check::Bounds;

use crate::process::page_bytes;
use crate::sync::Mutex;

/// What a small allocation counts as.
const PAGE_BYTES: u64 = 4096;

/// Freed blocks keep their addresses until more than this many bytes have been freed after them.
const QUARANTINE_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// SVM or USM.
    Block,
    /// A buffer with a device address.
    Buffer,
    Freed,
}

struct Table {
    /// The end and the kind, by start.
    listed: BTreeMap<u64, (u64, Kind)>,
    live_bytes: u64,
    quarantine: VecDeque<(u64, Box<dyn Any + Send>)>,
    quarantined_bytes: u64,
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    listed: BTreeMap::new(),
    live_bytes: 0,
    quarantine: VecDeque::new(),
    quarantined_bytes: 0,
});

/// Keeps a range in the table.
pub struct Listed(Range<u64>);

impl Listed {
    /// `None` unless the process is checked.
    pub(crate) fn new(range: Range<u64>, kind: Kind) -> Option<Self> {
        super::is_on().then(|| {
            let mut table = TABLE.lock();
            table.listed.insert(range.start, (range.end, kind));
            table.live_bytes += footprint(&range);
            Self(range)
        })
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let mut table = TABLE.lock();
        table.live_bytes -= footprint(&self.0);
        // A buffer's memory is freed first, so another may have its start by now.
        if table.listed.get(&self.0.start).is_some_and(|listed| listed.0 == self.0.end) {
            table.listed.remove(&self.0.start);
        }
    }
}

fn footprint(range: &Range<u64>) -> u64 {
    (range.end - range.start).next_multiple_of(PAGE_BYTES)
}

/// An upper bound on the sizes of all listed ranges, each rounded up to a page.
pub fn total_bytes() -> u64 {
    TABLE.lock().live_bytes
}

/// Marks a block as freed. `owner` keeps it listed, and its addresses from being used again.
pub(crate) fn quarantine(range: &Range<u64>, owner: impl Any + Send) {
    let mut released = Vec::new();
    let mut table = TABLE.lock();
    table.listed.entry(range.start).and_modify(|listed| listed.1 = Kind::Freed);
    table.quarantine.push_back((footprint(range), Box::new(owner)));
    table.quarantined_bytes += footprint(range);
    while table.quarantined_bytes - table.quarantine[0].0 > QUARANTINE_BYTES {
        released.extend(table.quarantine.pop_front());
        table.quarantined_bytes -= released[released.len() - 1].0;
    }
    // The owners take the lock as they go.
    drop(table);
}

/// The range that holds an address or ends at it.
pub fn find(address: u64) -> Option<(Range<u64>, Kind)> {
    let table = TABLE.lock();
    let (&start, &(end, kind)) = table.listed.range(..=address).next_back()?;
    (address <= end).then_some((start..end, kind))
}

pub fn is_mapped(address: u64) -> bool {
    let page = address & !(page_bytes() as u64 - 1);
    // SAFETY: the call writes one byte for one page, and touches no other memory.
    unsafe { libc::mincore(page as *mut _, 1, &mut 0) == 0 }
}

/// For a pointer argument that lies within no allocation of its context.
pub(crate) fn bounds_at(address: u64) -> Bounds {
    match find(address) {
        Some((range, kind)) => {
            let size = if kind == Kind::Freed { 0 } else { range.end - range.start };
            Bounds { offset: address - range.start, size }
        }
        None if is_mapped(address) => Bounds::UNKNOWN,
        None => Bounds::default(),
    }
}
