//! What a thread needs to run groups: local and private memory, a stack, and a floating-point state
//! that is not the application's.

use std::cell::Cell;
use std::ops::Range;

use ferrule_binary::code::cpu::{GroupFn, LOCAL_MARGIN_BYTES, SPARE_BYTES};
use ferrule_runtime::{Result, error};
use memmap2::MmapMut;

use super::registry::Entry;
use super::stack::{SpareStack, Stack};
use crate::arch;
use crate::memory::LEAST_PAGE;

const LEAST_DATA_BYTES: usize = 1 << 20;

/// The spare bytes on each side of the data. A whole page keeps its alignment.
const MARGIN: usize = LEAST_PAGE;
const _: () = assert!(MARGIN as u64 >= SPARE_BYTES);
const _: () = assert!(MARGIN as u64 >= LOCAL_MARGIN_BYTES);

/// A thread gives back a workspace with more data than this.
const KEPT_DATA_BYTES: usize = 64 << 20;

struct Memory {
    /// Is dropped first, so that no address stays listed once another mapping may have it.
    entry: Entry,
    data: MmapMut,
    /// The first so many bytes of the data have pages.
    touched: usize,
    spare_stack: SpareStack,
}

thread_local! {
    static KEPT: Cell<Option<Box<Memory>>> = const { Cell::new(None) };
}

impl Memory {
    fn new(data_bytes: usize) -> std::io::Result<Box<Self>> {
        let data = MmapMut::map_anon(data_bytes.max(LEAST_DATA_BYTES))?;
        let Range { start, end } = data.as_ptr_range();
        let entry = Entry::new(start.addr()..end.addr());
        Ok(Box::new(Self { entry, data, touched: 0, spare_stack: SpareStack::default() }))
    }

    /// A masked access with no lane on never makes a page, and takes hundreds of cycles where there is none.
    fn touch(&mut self, data_bytes: usize) {
        while self.touched < data_bytes.min(LEAST_DATA_BYTES) {
            // SAFETY: the byte is the mapping's own. A plain store of what it holds might be dropped.
            unsafe { std::ptr::write_volatile(&raw mut self.data[self.touched], 0) };
            self.touched += LEAST_PAGE;
        }
    }
}

pub struct Workspace<'a> {
    entry: &'a Entry,
    data: *mut u8,
    stack: Stack,
}

impl Workspace<'_> {
    /// Lends the thread's workspace, with at least this much data and stack.
    pub fn with<R>(
        data_bytes: usize,
        frame_bytes: u64,
        run: impl FnOnce(&mut Workspace) -> R,
    ) -> Result<R> {
        let no_memory = move |cause| {
            error!(
                CL_OUT_OF_RESOURCES,
                "no room for {data_bytes} bytes of local and private memory: {cause}"
            )
        };
        let data_bytes = data_bytes.saturating_add(2 * MARGIN);
        // While a thread ends, it has nowhere to keep one.
        let kept =
            KEPT.try_with(Cell::take).ok().flatten().filter(|kept| kept.data.len() >= data_bytes);
        let mut memory = kept.map_or_else(|| Memory::new(data_bytes), Ok).map_err(no_memory)?;
        memory.touch(data_bytes);
        let (entry, data) = (&memory.entry, memory.data.as_mut_ptr().wrapping_add(MARGIN));
        let result = memory
            .spare_stack
            .with(frame_bytes, |stack| run(&mut Workspace { entry, data, stack }));
        if memory.data.len() <= KEPT_DATA_BYTES {
            KEPT.try_with(|kept| kept.set(Some(memory))).ok();
        }
        result.map_err(no_memory)
    }

    pub fn data(&self) -> *mut u8 {
        self.data
    }

    /// Calls `function` with local memory at the start of the data, and private memory after
    /// `local_bytes`. `groups` and `slots` are its last arguments.
    ///
    /// # Safety
    /// `block` and `groups` must suit the function, and the workspace must hold what it uses.
    pub unsafe fn call(
        &mut self,
        function: GroupFn,
        block: &[u8],
        local_bytes: usize,
        groups: [u32; 4],
        slots: u32,
    ) {
        let data = self.data;
        self.entry.set_local(data.addr()..data.addr() + local_bytes);
        let (memory, stack) = ([data, data.wrapping_add(local_bytes)], self.stack.top);
        // SAFETY: the caller's promise. The stack was chosen to hold the function's frames.
        unsafe { arch::call_groups(function, block.as_ptr(), memory, groups, slots, stack) }
    }
}
