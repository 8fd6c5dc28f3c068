//! The device's memory: small blocks from the heap, large ones in huge pages that are reused.

use std::alloc::{self, Layout};
use std::sync::atomic::{AtomicUsize, Ordering};

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_runtime::device::Allocation;
use ferrule_runtime::process::PerProcess;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, error};
use memmap2::{Advice, MmapMut};

const ALIGN: usize = MAX_ALIGN as usize;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
const LEAST_MAPPED: usize = 128 << 10;

/// Buffers that a kernel walks in step would meet in the same cache sets if they began alike.
const STAGGER_STEP: usize = PAGE + 5 * ALIGN;
const STAGGERS: usize = 6;

/// A freed mapping is kept because its pages cost far more to fault in than to use.
const MOST_SPARE_BYTES: usize = 256 << 20;
const MOST_SPARES: usize = 32;

/// The oldest first.
static SPARES: PerProcess<Mutex<Vec<MmapMut>>> = PerProcess::new();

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

impl Allocation for Small {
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

struct Large {
    /// Taken on drop.
    mapping: Option<MmapMut>,
    address: usize,
}

impl Large {
    fn allocate(size: usize) -> Option<Box<dyn Allocation>> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let alignment = if size >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
        let length = size.checked_add(STAGGERS * STAGGER_STEP + 2 * alignment)? / PAGE * PAGE;
        let mapping = take_spare(length).or_else(|| map(length))?;
        let stagger = COUNT.fetch_add(1, Ordering::Relaxed) % STAGGERS * STAGGER_STEP;
        let address = (mapping.as_ptr() as usize).next_multiple_of(alignment) + stagger;
        Some(Box::new(Self { mapping: Some(mapping), address }))
    }
}

fn spares() -> &'static Mutex<Vec<MmapMut>> {
    SPARES.get(Mutex::default)
}

fn take_spare(length: usize) -> Option<MmapMut> {
    let mut spares = spares().lock();
    let suits = |spare: &MmapMut| (length..=length + length / 4).contains(&spare.len());
    spares.iter().rposition(suits).map(|index| spares.remove(index))
}

fn map(length: usize) -> Option<MmapMut> {
    let without_spares = |_| {
        spares().lock().clear();
        MmapMut::map_anon(length)
    };
    let mapping = MmapMut::map_anon(length).or_else(without_spares).ok()?;
    if length > HUGE_PAGE {
        // Small pages work as well, only slower.
        _ = mapping.advise(Advice::HugePage);
    }
    Some(mapping)
}

impl Allocation for Large {
    fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        let Some(mapping) = self.mapping.take().filter(|own| own.len() <= MOST_SPARE_BYTES) else {
            return;
        };
        let mut evicted = Vec::new();
        let mut spares = spares().lock();
        spares.push(mapping);
        while spares.len() > MOST_SPARES
            || spares.iter().map(|spare| spare.len()).sum::<usize>() > MOST_SPARE_BYTES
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
