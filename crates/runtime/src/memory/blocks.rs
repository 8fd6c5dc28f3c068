//! Allocations that the application names by pointer: SVM and unified shared memory.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ferrule_binary::abi::MAX_ALIGN;
use ferrule_binary::code::Variant;

use super::{Mappings, flags};
use crate::check::{self, allocations, allocations::Listed};
use crate::cl::*;
use crate::context::{Context, HOST_MEMORY, Member};
use crate::device::{Allocation, Placement, Space};
use crate::platform::LogicalDevice;
use crate::sync::Mutex;
use crate::{Result, ensure};

const MAX_SVM_ALIGN: u32 = 2 << 20;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum BlockKind {
    Svm,
    Host,
    Device,
    Shared,
}

pub struct Block {
    pub kind: BlockKind,
    pub flags: u64,
    /// The device that the application named.
    pub device: Option<Arc<LogicalDevice>>,
    address: u64,
    size: usize,
    /// The [`Member::memory`] that it lies in.
    memory: usize,
    /// Only for a mirrored block, which maps copy to and from the host.
    pub(crate) mappings: Option<Mappings>,
    /// These two are dropped before the allocation.
    listed: Option<Listed>,
    _imports: Vec<Box<dyn Any + Send + Sync>>,
    _allocation: Box<dyn Allocation>,
}

impl Block {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.size as u64
    }

    pub(crate) fn is_on_host(&self) -> bool {
        self.memory == HOST_MEMORY
    }

    pub(crate) fn has_host_side(&self) -> bool {
        self.is_on_host() || self.mappings.is_some()
    }

    pub(crate) fn space_for(&self, member: &Member, address: u64) -> Result<Space> {
        let reachable = self.is_on_host() || self.memory == member.memory;
        ensure!(reachable, CL_INVALID_VALUE, "the memory belongs to another device");
        let unknown_to_gpus = self.kind == BlockKind::Device && self.is_on_host();
        let mapped = self.mappings.as_ref().is_some_and(|mappings| mappings.covers(address));
        Ok(if unknown_to_gpus || mapped { Space::Host } else { Space::Device })
    }
}

/// A context's blocks, by address.
#[derive(Default)]
pub struct Blocks {
    table: Mutex<BTreeMap<u64, Arc<Block>>>,
    /// These two spare launches the lock, and are never cleared.
    any: AtomicBool,
    any_wide: AtomicBool,
}

impl Blocks {
    /// The block that contains `address`.
    #[inline]
    pub fn find(&self, address: u64) -> Option<Arc<Block>> {
        if !self.any.load(Relaxed) {
            return None;
        }
        let table = self.table.lock();
        let block = table.range(..=address).next_back()?.1;
        block.range().contains(&address).then(|| block.clone())
    }

    /// Says whether a block started at `address`. Commands that name it still keep it.
    pub fn free(&self, address: u64) -> bool {
        let block = self.table.lock().remove(&address);
        if let Some(block) = block.as_ref().filter(|block| block.listed.is_some()) {
            allocations::quarantine(&block.range(), block.clone());
        }
        block.is_some()
    }

    pub(super) fn note_reachable(&self, size: usize) {
        self.any_wide.fetch_or(size as u64 >= Variant::NARROW_LIMIT, Relaxed);
    }

    /// A kernel can reach any block through pointers that it loads.
    pub(crate) fn are_all_narrow(&self) -> bool {
        !self.any_wide.load(Relaxed)
    }
}

impl Context {
    pub fn allocate_svm(&self, flags: u64, size: usize, alignment: u32) -> Result<u64> {
        flags::check_svm(flags)?;
        let atomics = self.members().iter().all(|member| member.device.info().shared_atomics);
        let possible = atomics || flags & CL_MEM_SVM_ATOMICS == 0;
        ensure!(possible, CL_INVALID_VALUE, "a device has no SVM atomics");
        self.allocate_block(BlockKind::Svm, None, flags, size, alignment)
    }

    pub fn allocate_block(
        &self,
        kind: BlockKind,
        device: Option<&Arc<LogicalDevice>>,
        flags: u64,
        size: usize,
        alignment: u32,
    ) -> Result<u64> {
        let named = device.map(|device| self.member(device)).transpose()?;
        let most = if kind == BlockKind::Svm { MAX_SVM_ALIGN } else { MAX_ALIGN };
        let valid = alignment == 0 || (alignment.is_power_of_two() && alignment <= most);
        ensure!(valid, CL_INVALID_VALUE, "the alignment is a power of two up to {most}");
        let most = self.max_allocation();
        let fits = size > 0 && size as u64 <= most;
        ensure!(fits, CL_INVALID_BUFFER_SIZE, "an allocation has 1 to {most} bytes, not {size}");

        // The checker must tell a pointer to a block's end from one to the next block.
        let padded =
            size + alignment.saturating_sub(MAX_ALIGN) as usize + usize::from(check::is_on());
        let is_coarse = kind == BlockKind::Svm && flags & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0;
        let mirrored = match self.members() {
            [only] if is_coarse => only.open()?.allocate_mirrored(padded)?,
            _ => None,
        };
        let mappings = mirrored.as_ref().map(|_| Mappings::default());
        let (memory, allocation, imports) = match (mirrored, named) {
            (Some(allocation), _) => (self.members()[0].memory, allocation, Vec::new()),
            (_, Some(owner)) if kind == BlockKind::Device => {
                (owner.memory, owner.open()?.allocate(padded, Placement::Device)?, Vec::new())
            }
            _ => {
                let mut gpus = self.discrete_members();
                let maker = gpus.next().unwrap_or(self.host());
                let allocation = maker.open()?.allocate(padded, Placement::Shared)?;
                let imports = gpus.map(|gpu| gpu.open()?.import(&*allocation));
                let imports = imports.collect::<Result<_>>()?;
                (HOST_MEMORY, allocation, imports)
            }
        };
        let address = allocation.address().next_multiple_of(alignment.max(1).into());
        let device = device.cloned();
        let block = Block {
            kind,
            flags,
            device,
            address,
            size,
            memory,
            mappings,
            listed: Listed::new(address..address + size as u64, allocations::Kind::Block),
            _imports: imports,
            _allocation: allocation,
        };
        self.blocks.any.store(true, Relaxed);
        self.blocks.note_reachable(size);
        self.blocks.table.lock().insert(address, Arc::new(block));
        Ok(address)
    }
}
