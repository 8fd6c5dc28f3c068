//! Pools memory, since each block costs the kernel module a good part of a millisecond.
//!
//! Small buffers share slabs, and a large one has a block to itself. Blocks that fall empty are kept
//! for a while.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use ferrule_binary::code::nvidia::NvidiaCode;
use ferrule_kmd::nvidia::{HUGE_PAGE, PAGE};
use ferrule_runtime::sync::Mutex;

use super::ranges::Ranges;

const LARGEST_POOLED: usize = 4 << 20;
const LARGEST_SLAB: usize = 32 << 20;
const PAGE_ALIGNED_FROM: usize = 64 << 10;
const ALIGN: usize = NvidiaCode::ALIGN;

/// One whole allocation of the kernel module or of libcuda, which is freed on drop.
pub trait Pooled: Send + Sync + 'static {
    fn range(&self) -> Range<u64>;

    fn bytes(&self) -> usize {
        (self.range().end - self.range().start) as usize
    }
}

pub trait AllocationError: Display {
    fn is_out_of_memory(&self) -> bool;
}

pub struct Heap<B> {
    most_idle_bytes: usize,
    state: Mutex<State<B>>,
}

struct State<B> {
    free: Ranges,
    slabs: BTreeMap<u64, Arc<B>>,
    /// Oldest first.
    idle: VecDeque<Arc<B>>,
    idle_bytes: usize,
}

pub struct Buffer<B: Pooled> {
    address: u64,
    bytes: usize,
    block: Arc<B>,
    heap: Arc<Heap<B>>,
}

impl<B: Pooled> Heap<B> {
    pub fn new(most_idle_bytes: usize) -> Arc<Self> {
        let (free, slabs, idle) = Default::default();
        let state = Mutex::new(State { free, slabs, idle, idle_bytes: 0 });
        Arc::new(Self { most_idle_bytes, state })
    }

    pub fn allocate<E: AllocationError>(
        self: &Arc<Self>,
        bytes: usize,
        new_block: impl Fn(usize) -> Result<Arc<B>, E>,
    ) -> Result<Buffer<B>, E> {
        let bytes = bytes.max(1).next_multiple_of(ALIGN);
        let whole = bytes.next_multiple_of(HUGE_PAGE);
        let buffer = |address, block| Buffer { address, bytes, block, heap: self.clone() };
        if bytes > LARGEST_POOLED {
            let idle = self.state.lock().take_idle(whole, whole + whole / 4);
            let block = idle.map_or_else(|| new_block(whole), Ok)?;
            return Ok(buffer(block.range().start, block));
        }
        let align = if bytes >= PAGE_ALIGNED_FROM { PAGE } else { ALIGN };
        let mut state = self.state.lock();
        loop {
            if let Some(range) = state.free.take(bytes as u64, align as u64) {
                let slab = state.slabs.range(..=range.start).next_back();
                return Ok(buffer(range.start, slab.expect("free ranges lie in slabs").1.clone()));
            }
            // Slabs grow with their number, so a small program stays small.
            let wanted = (HUGE_PAGE << state.slabs.len().min(8)).clamp(whole, LARGEST_SLAB);
            let slab = match state.take_idle(whole, LARGEST_SLAB) {
                Some(slab) => slab,
                None => new_block(wanted).or_else(|error| {
                    if wanted > whole && error.is_out_of_memory() {
                        new_block(whole)
                    } else {
                        Err(error)
                    }
                })?,
            };
            state.free.give(slab.range(), slab.range());
            state.slabs.insert(slab.range().start, slab);
        }
    }

    /// Gives the idle blocks back, but for those that fit into `keep` bytes.
    pub fn trim(&self, keep: usize) {
        let _surplus = self.state.lock().take_surplus(keep);
    }
}

impl<B: Pooled> State<B> {
    fn take_idle(&mut self, least: usize, most: usize) -> Option<Arc<B>> {
        let index = self.idle.iter().rposition(|block| (least..=most).contains(&block.bytes()))?;
        self.idle.remove(index).inspect(|block| self.idle_bytes -= block.bytes())
    }

    fn take_surplus(&mut self, keep: usize) -> Vec<Arc<B>> {
        let mut surplus = Vec::new();
        while let Some(block) = self.idle.pop_front_if(|_| self.idle_bytes > keep) {
            self.idle_bytes -= block.bytes();
            surplus.push(block);
        }
        surplus
    }
}

impl<B: Pooled> Buffer<B> {
    #[inline]
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn block(&self) -> &Arc<B> {
        &self.block
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl<B: Pooled> Drop for Buffer<B> {
    fn drop(&mut self) {
        let (mut state, whole) = (self.heap.state.lock(), self.block.range());
        if self.bytes <= LARGEST_POOLED {
            let range = self.address..self.address + self.bytes as u64;
            if state.free.give(range, whole.clone()) != whole {
                return;
            }
            state.slabs.remove(&whole.start);
            state.free.remove(whole);
        }
        if self.block.bytes() <= self.heap.most_idle_bytes {
            state.idle_bytes += self.block.bytes();
            state.idle.push_back(self.block.clone());
            let _surplus = state.take_surplus(self.heap.most_idle_bytes);
            drop(state);
        }
    }
}
