//! Finds the stack for a kernel.
//!
//! A collector that stops a thread scans from its stack pointer to the end of the stack that it
//! knows. So kernels run on the thread's own stack wherever that is sure to have room. Elsewhere, as
//! on a small stack or a coroutine's, they get one of the driver's, and signals wait meanwhile.

use std::cell::Cell;
use std::io;
use std::ops::Range;

use ferrule_runtime::process::{asynchronous_signals, page_bytes, with_signals_blocked};
use memmap2::{MmapMut, MmapOptions};
use nix::sys::resource::{Resource, getrlimit};

/// For a signal handler, and for the driver's functions that kernels call. Of those, the C library's
/// formatting takes the most: up to 64 KiB.
const MARGIN: usize = 96 << 10;

/// Linux keeps at least this much free below the main thread's stack.
const MAIN_STACK_GAP: u64 = 128 << 20;

thread_local! {
    /// The ends of the thread's stack; both 0 until they are known.
    static BOUNDS: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// A stack of the driver's above a guard page, made on first need.
#[derive(Default)]
pub struct SpareStack(Option<MmapMut>);

/// Where a kernel's frames go.
#[derive(Clone, Copy)]
pub struct Stack {
    /// `None` for the thread's own.
    pub top: Option<*mut u8>,
}

impl SpareStack {
    /// Calls `run` with a stack that has room for `frame_bytes`.
    #[inline]
    pub fn with<R>(&mut self, frame_bytes: u64, run: impl FnOnce(Stack) -> R) -> io::Result<R> {
        let needed = frame_bytes as usize + MARGIN;
        if own_room() >= needed {
            return Ok(run(Stack { top: None }));
        }
        let top = Some(self.top(needed)?);
        Ok(with_signals_blocked(&asynchronous_signals(), || run(Stack { top })))
    }

    #[cold]
    fn top(&mut self, bytes: usize) -> io::Result<*mut u8> {
        let size = page_bytes() + bytes.next_multiple_of(page_bytes());
        let memory = match self.0.take().filter(|memory| memory.len() >= size) {
            Some(memory) => memory,
            None => {
                let mut memory = MmapOptions::new().len(size).stack().map_anon()?;
                // SAFETY: the page is the mapping's first, and nothing refers to it.
                nix::Error::result(unsafe {
                    libc::mprotect(memory.as_mut_ptr().cast(), page_bytes(), libc::PROT_NONE)
                })?;
                memory
            }
        };
        Ok(self.0.insert(memory).as_mut_ptr_range().end)
    }
}

/// The bytes below the caller on the thread's stack; 0 if it runs on another.
#[inline]
fn own_room() -> usize {
    let marker = 0_u8;
    let here = std::hint::black_box(&raw const marker).addr();
    if BOUNDS.get() == (0, 0) {
        find_bounds(here);
    }
    let (start, end) = BOUNDS.get();
    if (start..end).contains(&here) { here - start } else { 0 }
}

#[cold]
fn find_bounds(here: usize) {
    let bounds = main_stack().filter(|main| main.contains(&here)).or_else(thread_stack);
    BOUNDS.set(bounds.map_or((0, 0), |bounds| (bounds.start, bounds.end)));
}

/// For the main thread the C library would read all of `/proc/self/maps`.
fn main_stack() -> Option<Range<usize>> {
    // SAFETY: it takes any name. The program's path lies at the very top of the stack.
    let end = (unsafe { libc::getauxval(libc::AT_EXECFN) } as usize).next_multiple_of(page_bytes());
    let size = getrlimit(Resource::RLIMIT_STACK).ok()?.0.min(MAIN_STACK_GAP) as usize;
    Some(end.checked_sub(size)? + 2 * page_bytes()..end)
}

fn thread_stack() -> Option<Range<usize>> {
    // SAFETY: the attributes are initialised by the first call, and destroyed by the last.
    unsafe {
        let (mut attributes, mut start, mut size) = std::mem::zeroed();
        (libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0).then_some(())?;
        libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
        Some(start.addr()..start.addr() + size)
    }
}
