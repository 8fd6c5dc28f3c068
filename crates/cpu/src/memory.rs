//! The device's memory: small blocks from the heap, large ones in huge pages that are reused.

use std::alloc::{self, Layout};
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_runtime::device::Allocation;
use ferrule_runtime::process::{PerProcess, page_bytes};
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, error};
use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap_anonymous};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::topology;

const ALIGN: usize = MAX_ALIGN as usize;
/// The smallest that any system has.
pub const LEAST_PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
const LEAST_MAPPED: usize = 128 << 10;

/// Buffers that a kernel walks in step would meet in the same cache sets if they began alike.
const STAGGER_STEP: usize = LEAST_PAGE + 5 * ALIGN;
const STAGGERS: usize = 6;

/// A freed mapping is kept because its pages cost far more to fault in than to use.
const MOST_SPARE_BYTES: usize = 256 << 20;
const MOST_SPARES: usize = 32;

static HAS_SEVERAL_NODES: PerProcess<bool> = PerProcess::new();

/// The oldest first.
static SPARES: PerProcess<Mutex<Vec<Mapping>>> = PerProcess::new();

pub fn allocate(size: usize) -> Result<Box<dyn Allocation>> {
    let allocation =
        if size < LEAST_MAPPED { Small::allocate(size) } else { Large::allocate(size) };
    allocation.ok_or_else(|| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "no room for {size} bytes"))
}

struct Small {
    address: usize,
    layout: Layout,
}

impl Small {
    fn allocate(size: usize) -> Option<Box<dyn Allocation>> {
        // Kernels read a table of up to 256 bytes fastest if it lies within a page.
        let align = if size > ALIGN { 2 * ALIGN } else { ALIGN };
        let layout = Layout::from_size_align(size.max(1), align).ok()?.pad_to_align();
        // SAFETY: the layout is not empty.
        let address = unsafe { alloc::alloc(layout) } as usize;
        (address != 0).then(|| Box::new(Self { address, layout }) as _)
    }
}

// SAFETY: it owns the memory, which never moves.
unsafe impl Allocation for Small {
    fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Drop for Small {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.address as *mut u8, self.layout) }
    }
}

/// Pages that begin on a huge page's boundary, if they can fill one. Nothing is mapped around them,
/// so the part at their end that fills no huge page gets none.
struct Mapping {
    start: usize,
    length: usize,
}

impl Mapping {
    /// `length` is a multiple of the page size.
    fn new(length: usize) -> Option<Self> {
        let alignment = if length >= HUGE_PAGE { HUGE_PAGE } else { page_bytes() };
        let padded = NonZeroUsize::new(length.checked_add(alignment - page_bytes())?)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the place.
        let base = unsafe { mmap_anonymous(None, padded, access, MapFlags::MAP_PRIVATE) }.ok()?;
        let base = base.as_ptr() as usize;
        let (start, end) = (base.next_multiple_of(alignment), base + padded.get());
        drop(Self { start: base, length: start - base });
        drop(Self { start: start + length, length: end - start - length });
        if let Some(pages) = NonNull::new(start as *mut _).filter(|_| alignment == HUGE_PAGE) {
            // SAFETY: the advice changes no content. Small pages work as well, only slower.
            _ = unsafe { madvise(pages, length, MmapAdvise::MADV_HUGEPAGE) };
        }
        Some(Self { start, length })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.length > 0 {
            // SAFETY: the pages are this value's own.
            unsafe { libc::munmap(self.start as *mut _, self.length) };
        }
    }
}

struct Large {
    /// Taken on drop.
    mapping: Option<Mapping>,
    address: usize,
    was_spare: bool,
}

impl Large {
    fn allocate(size: usize) -> Option<Box<dyn Allocation>> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let length = size.checked_add((STAGGERS - 1) * STAGGER_STEP)?;
        let length = length.checked_next_multiple_of(page_bytes())?;
        let without_spares = || {
            drop(std::mem::take(&mut *spares().lock()));
            Mapping::new(length)
        };
        let spare = take_spare(length);
        let was_spare = spare.is_some();
        let mapping = spare.or_else(|| Mapping::new(length)).or_else(without_spares)?;
        let address =
            mapping.start + COUNT.fetch_add(1, Ordering::Relaxed) % STAGGERS * STAGGER_STEP;
        Some(Box::new(Self { mapping: Some(mapping), address, was_spare }))
    }
}

fn spares() -> &'static Mutex<Vec<Mapping>> {
    SPARES.get(Mutex::default)
}

fn take_spare(length: usize) -> Option<Mapping> {
    let mut spares = spares().lock();
    let suits = |spare: &Mapping| spare.length >= length && spare.length - length <= length / 8;
    spares.iter().rposition(suits).map(|index| spares.remove(index))
}

/// Under a limit on its address space, memory that the driver keeps for reuse is lost to the application.
fn room_for_spares() -> usize {
    let is_unlimited = |resource| getrlimit(resource).is_ok_and(|limit| limit.0 == RLIM_INFINITY);
    let has_room = is_unlimited(Resource::RLIMIT_AS) && is_unlimited(Resource::RLIMIT_DATA);
    if has_room { MOST_SPARE_BYTES } else { 0 }
}

// SAFETY: it owns the memory, which never moves.
unsafe impl Allocation for Large {
    fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        // Asking for the limits would cost more than all else in the life of a small, reused block.
        let is_small = self.mapping.as_ref().is_some_and(|own| own.length < 2 * HUGE_PAGE);
        let room = if self.was_spare && is_small { MOST_SPARE_BYTES } else { room_for_spares() };
        // Used pages stay on their nodes, whereas new ones go where the thread that fills them runs.
        let may_stay = is_small
            || !HAS_SEVERAL_NODES.get(|| topology::has_several_nodes(topology::SYSTEM.as_ref()));
        let mapping = self.mapping.take().filter(|own| may_stay && own.length <= room);
        let mut evicted = Vec::new();
        let mut spares = spares().lock();
        spares.extend(mapping);
        while spares.len() > MOST_SPARES
            || spares.iter().map(|spare| spare.length).sum::<usize>() > room
        {
            evicted.push(spares.remove(0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_of_every_class_are_aligned_writable_and_apart() {
        let sizes = [1, 4097, LEAST_MAPPED, HUGE_PAGE - 1, HUGE_PAGE, 3 * HUGE_PAGE + 1];
        for _ in 0..STAGGERS + 1 {
            let blocks = sizes.map(|size| (allocate(size).unwrap(), size));
            let bytes = |(block, size): &(Box<dyn Allocation>, usize)| {
                assert!(block.address().is_multiple_of(ALIGN as u64));
                // SAFETY: the block has this size, and one slice of it lives at a time.
                unsafe { std::slice::from_raw_parts_mut(block.address() as *mut u8, *size) }
            };
            (0..).zip(&blocks).for_each(|(mark, block)| bytes(block).fill(mark));
            assert!(
                (0..).zip(&blocks).all(|(mark, block)| bytes(block).iter().all(|&b| b == mark))
            );
        }
        assert!(allocate(usize::MAX - 8).is_err());
    }
}
