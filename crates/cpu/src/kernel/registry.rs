//! Where each thread's workspace lies, for kernels that ask which memory a generic pointer names.
//!
//! The list only grows and its records are reused, so readers take no lock.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use ferrule_binary::code::cpu::Memory;

static FIRST: AtomicPtr<Record> = AtomicPtr::new(null_mut());

/// Has a cache line to itself, since its thread writes it at each launch.
#[derive(Default)]
#[repr(align(64))]
struct Record {
    next: AtomicPtr<Record>,
    is_taken: AtomicBool,
    /// Rises before and after `whole` changes, so that a reader never pairs two mappings' ends.
    version: AtomicUsize,
    whole: [AtomicUsize; 2],
    local: [AtomicUsize; 2],
}

impl Record {
    fn set_whole(&self, whole: Range<usize>) {
        self.version.fetch_add(1, AcqRel);
        store(&self.whole, whole);
        self.version.fetch_add(1, Release);
    }

    fn holds(&self, address: usize) -> bool {
        let version = self.version.load(Acquire);
        let holds = load(&self.whole).contains(&address);
        holds && version.is_multiple_of(2) && version == self.version.load(Acquire)
    }
}

fn store([start, end]: &[AtomicUsize; 2], range: Range<usize>) {
    start.store(range.start, Release);
    end.store(range.end, Release);
}

fn load([start, end]: &[AtomicUsize; 2]) -> Range<usize> {
    start.load(Acquire)..end.load(Acquire)
}

fn records() -> impl Iterator<Item = &'static Record> {
    // SAFETY: a link is null or points to a record, and records are never freed.
    let follow = |link: &AtomicPtr<Record>| unsafe { link.load(Acquire).as_ref() };
    std::iter::successors(follow(&FIRST), move |record| follow(&record.next))
}

/// Lists a workspace for as long as it lives.
pub struct Entry(&'static Record);

impl Entry {
    pub fn new(whole: Range<usize>) -> Self {
        let free = records().find(|record| !record.is_taken.swap(true, Acquire));
        let record = free.unwrap_or_else(|| {
            let record =
                &*Box::leak(Box::new(Record { is_taken: true.into(), ..Record::default() }));
            _ = FIRST.fetch_update(AcqRel, Acquire, |first| {
                record.next.store(first, Relaxed);
                Some(std::ptr::from_ref(record).cast_mut())
            });
            record
        });
        record.set_whole(whole);
        Self(record)
    }

    /// The rest of the workspace is private memory.
    pub fn set_local(&self, local: Range<usize>) {
        store(&self.0.local, local);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.set_whole(0..0);
        self.0.is_taken.store(false, Release);
    }
}

pub extern "C" fn memory_at(address: usize) -> Memory {
    match records().find(|record| record.holds(address)) {
        Some(record) if load(&record.local).contains(&address) => Memory::Local,
        Some(_) => Memory::Private,
        None => Memory::Global,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_another_threads_workspace_then_its_memory_is_known_until_it_goes() {
        // No mapping lies this low.
        let entry = std::thread::spawn(|| Entry::new(100..400)).join().unwrap();
        entry.set_local(200..300);
        let found = [99, 100, 200, 299, 300, 400].map(|address| memory_at(address));
        use Memory::*;
        assert_eq!(found, [Global, Private, Local, Local, Private, Global]);
        drop(entry);
        assert_eq!(memory_at(200), Global);
    }
}
