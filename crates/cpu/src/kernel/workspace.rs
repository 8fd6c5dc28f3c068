//! What a thread needs to run groups: a stack, and local and private memory.
//!
//! The application's threads run kernels too. Their stacks may be tiny and their floating-point state
//! is theirs, so kernels use neither.

use std::arch::asm;
use std::cell::Cell;
use std::ops::Range;

use ferrule_binary::code::x86::GroupFn;
use ferrule_runtime::{Result, error};
use memmap2::{MmapMut, MmapOptions};

use super::directory::Entry;

const PAGE: usize = 4096;

/// Holds spilled registers only, and is not resident until it is touched.
const STACK_BYTES: usize = 16 << 20;

const LEAST_DATA_BYTES: usize = 1 << 20;

/// A thread gives back a workspace with more data than this.
const KEPT_DATA_BYTES: usize = 64 << 20;

/// Round to nearest, keep denormals, mask all exceptions.
const KERNEL_MXCSR: u32 = 0x1f80;

/// A guard page, the stack, then the data.
pub struct Workspace {
    /// Is dropped first, so that no address stays listed once another mapping may have it.
    entry: Entry,
    memory: MmapMut,
}

thread_local! {
    static KEPT: Cell<Option<Workspace>> = const { Cell::new(None) };
}

impl Workspace {
    /// Lends the thread's workspace, with at least this much data.
    pub fn with<R>(data_bytes: usize, run: impl FnOnce(&mut Self) -> R) -> Result<R> {
        // While a thread ends, it has nowhere to keep one.
        let kept =
            KEPT.try_with(Cell::take).ok().flatten().filter(|kept| kept.data_bytes() >= data_bytes);
        let mut workspace = kept.map_or_else(|| Self::new(data_bytes.max(LEAST_DATA_BYTES)), Ok)?;
        let result = run(&mut workspace);
        if workspace.data_bytes() <= KEPT_DATA_BYTES {
            KEPT.try_with(|kept| kept.set(Some(workspace))).ok();
        }
        Ok(result)
    }

    fn new(data_bytes: usize) -> Result<Self> {
        let no_memory = |cause| {
            error!(
                CL_OUT_OF_RESOURCES,
                "no room for {data_bytes} bytes of local and private memory: {cause}"
            )
        };
        let size = data_bytes.saturating_add(PAGE + STACK_BYTES);
        let mut memory = MmapOptions::new().len(size).stack().map_anon().map_err(no_memory)?;
        // SAFETY: the page is the mapping's first, and nothing refers to it.
        if unsafe { libc::mprotect(memory.as_mut_ptr().cast(), PAGE, libc::PROT_NONE) } != 0 {
            return Err(no_memory(std::io::Error::last_os_error()));
        }
        let Range { start, end } = memory.as_ptr_range();
        let entry = Entry::new(start.addr()..end.addr());
        Ok(Self { entry, memory })
    }

    fn data_bytes(&self) -> usize {
        self.memory.len() - PAGE - STACK_BYTES
    }

    /// Calls `function` with local memory at the start of the data, and private memory after
    /// `local_bytes`. `groups` and `slots` are its last arguments.
    ///
    /// # Safety
    /// `block` and `groups` must suit the function, and the data must hold what it uses.
    pub unsafe fn call(
        &mut self,
        function: GroupFn,
        block: &[u8],
        local_bytes: usize,
        groups: [u32; 4],
        slots: u32,
    ) {
        let data = self.memory.as_mut_ptr().wrapping_add(PAGE + STACK_BYTES);
        self.entry.set_local(data.addr()..data.addr() + local_bytes);
        // SAFETY: the stack ends where the data starts, on a page boundary. The call follows the C ABI,
        // in which r12 survives, and both the stack pointer and MXCSR are put back.
        unsafe {
            asm!(
                "mov r12, rsp",
                "lea rsp, [rsi - 32]",
                "stmxcsr [rsp + 16]",
                "mov dword ptr [rsp + 20], {mxcsr}",
                "ldmxcsr [rsp + 20]",
                "mov [rsp], r10",
                "mov [rsp + 8], r11",
                "call rax",
                "ldmxcsr [rsp + 16]",
                "mov rsp, r12",
                mxcsr = const KERNEL_MXCSR,
                in("rax") function,
                in("rdi") block.as_ptr(),
                in("rsi") data,
                in("rdx") data.wrapping_add(local_bytes),
                in("ecx") groups[0],
                in("r8d") groups[1],
                in("r9d") groups[2],
                in("r10") u64::from(groups[3]),
                in("r11") u64::from(slots),
                out("r12") _,
                clobber_abi("C"),
            );
        }
    }
}
