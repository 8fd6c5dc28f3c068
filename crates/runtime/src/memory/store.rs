//! The bytes behind a memory object: one copy for the host and its CPUs and one for each GPU, each
//! made on first use.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::read_ahead::ReadAhead;
use super::validity::{Access, Validity};
use super::written_back::WrittenBack;
use super::{Block, Layout, Users};
use crate::cl::*;
use crate::context::{Context, HOST_MEMORY, Member};
use crate::device::{Allocation, CopyOp, Op, Placement, Rows, Space};
use crate::sync::Mutex;
use crate::{Result, bail};

pub struct Store {
    pub(super) size: usize,
    /// The application's memory, which then is the host's copy.
    given: Option<u64>,
    /// The shared allocation that `given` lies in, which then holds every copy.
    block: Option<Arc<Block>>,
    /// Whether a GPU should reach the host's copy without staging.
    pinned: bool,
    /// By [`Member::memory`].
    copies: SmallVec<[OnceLock<Box<dyn Allocation>>; 2]>,
    /// Only where commands can run in more than one memory.
    validity: Option<Mutex<Validity>>,
    pub(super) users: Users,
    pub(super) written_back: WrittenBack,
    pub(super) read_ahead: ReadAhead,
}

impl Store {
    /// With `CL_MEM_COPY_HOST_PTR`, the bytes of `from` at `host` go to `to`.
    ///
    /// # Safety
    /// `host` is 0 or spans `from`, for as long as the flags say. `to` lies within `size`.
    pub unsafe fn new(
        context: &Context,
        flags: u64,
        size: usize,
        host: u64,
        from: Layout,
        to: Layout,
    ) -> Result<Arc<Self>> {
        let given = (flags & CL_MEM_USE_HOST_PTR != 0).then_some(host);
        let block = given.and_then(|address| context.blocks.find(address));
        if let Some(block) = block.as_ref().filter(|block| !block.has_host_side()) {
            bail!(CL_INVALID_HOST_PTR, "{:#x} is memory of one device", block.range().start);
        }
        let tracked = context.has_separate_memories() && block.is_none();
        let holders = if host == 0 { !0 } else { 1 << HOST_MEMORY };
        let store = Self {
            size,
            given,
            block,
            pinned: flags & CL_MEM_ALLOC_HOST_PTR != 0,
            copies: (0..context.memory_count()).map(|_| OnceLock::new()).collect(),
            validity: tracked.then(|| Mutex::new(Validity::new(holders))),
            users: Users::default(),
            written_back: WrittenBack::default(),
            read_ahead: ReadAhead::default(),
        };
        let home = if tracked { context.host() } else { &context.members()[0] };
        if host != 0 {
            let address = store.address(context, home)?;
            if address != host {
                let sides = (from.rows(Space::Host, host), to.rows(Space::Device, address));
                // SAFETY: the caller's promise.
                unsafe { copy_now(home, sides.0, sides.1, to) }?;
            }
        } else if !tracked && home.device.uses_host_memory() {
            store.address(context, home)?;
        }
        Ok(Arc::new(store))
    }

    pub fn given_address(&self) -> Option<u64> {
        self.given
    }

    pub fn is_in_shared_block(&self) -> bool {
        self.block.is_some()
    }

    /// Whether `member`'s copy is the host's.
    pub fn has_one_copy_for(&self, member: &Member) -> bool {
        member.memory == HOST_MEMORY || self.block.as_ref().is_some_and(|block| block.is_on_host())
    }

    #[inline]
    pub fn address(&self, context: &Context, member: &Member) -> Result<u64> {
        match (self.given, self.copies[member.memory].get()) {
            (Some(given), _) if member.memory == HOST_MEMORY || self.block.is_some() => Ok(given),
            (_, Some(copy)) => Ok(copy.address()),
            _ => self.allocate(context, member),
        }
    }

    fn allocate(&self, context: &Context, member: &Member) -> Result<u64> {
        let pinning = context
            .discrete_members()
            .next()
            .filter(|_| self.pinned && member.memory == HOST_MEMORY);
        let allocation = match pinning {
            Some(gpu) => gpu.open()?.allocate(self.size, Placement::Shared)?,
            None => member.open()?.allocate(self.size, Placement::Device)?,
        };
        Ok(self.copies[member.memory].get_or_init(|| allocation).address())
    }

    /// How many of `bytes` [`Self::bring_to`] would copy or wait for.
    pub fn missing(&self, member: &Member, bytes: Range<usize>, access: Access) -> usize {
        let Some(validity) = &self.validity else { return 0 };
        let Some(validity) = validity.try_lock() else { return bytes.len() };
        let runs = validity.missing(bytes, 1 << member.memory, access);
        runs.iter().map(|(run, _)| run.len()).sum()
    }

    /// Makes `bytes` ready for a command on `member`. GPUs exchange data through the host's copy.
    pub fn bring_to(
        &self,
        context: &Context,
        member: &Member,
        bytes: Range<usize>,
        access: Access,
    ) -> Result<()> {
        let Some(validity) = &self.validity else { return Ok(()) };
        assert!(bytes.end <= self.size, "the bytes lie within the store");
        let mut validity = validity.lock();
        let (here, host) = (1 << member.memory, 1 << HOST_MEMORY);
        for (run, holders) in validity.missing(bytes.clone(), here, access) {
            let layout = Layout::linear(run.start, run.len());
            let on_host = layout.rows(Space::Host, self.address(context, context.host())?);
            let on = |gpu| Ok(layout.rows(Space::Device, self.address(context, gpu)?));
            if holders & host == 0 {
                let source = context.discrete_members().find(|gpu| holders & 1 << gpu.memory != 0);
                let source = source.expect("every byte has a holder");
                // SAFETY: the run lies within each of the store's copies.
                unsafe { copy_now(source, on(source)?, on_host, layout) }?;
            }
            if here != host {
                // SAFETY: likewise.
                unsafe { copy_now(member, on_host, on(member)?, layout) }?;
            }
            validity.set(run, holders | host | here);
        }
        if access != Access::Read {
            validity.set(bytes, here);
        }
        Ok(())
    }
}

/// # Safety
/// Both sides are valid for the layout's extent.
unsafe fn copy_now(member: &Member, from: Rows, to: Rows, layout: Layout) -> Result<()> {
    let Some(copy) = CopyOp::merged(from, to, layout.extent) else { return Ok(()) };
    // SAFETY: the caller's promise.
    unsafe { member.run_now(Op::Copy(copy)) }
}
