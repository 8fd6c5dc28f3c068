//! Tells a debugger about generated code, through the JIT interface that gdb and LLDB share.

use std::ptr::null_mut;

use ferrule_runtime::sync::Mutex;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

const ADDED: u32 = 1;
const REMOVED: u32 = 2;

// A debugger looks for these two in each library, so another JIT in the process keeps its own.
#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, changed: null_mut(), first: null_mut() };

/// The debugger has a breakpoint here.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const __jit_debug_descriptor);
}

/// Guards the descriptor and the links of all entries.
static LIST: Mutex<()> = Mutex::new(());

/// Keeps an object file in the list.
pub struct Registered {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only under the lock.
unsafe impl Send for Registered {}
// SAFETY: a shared reference gives no access.
unsafe impl Sync for Registered {}

impl Registered {
    pub fn new(object: Vec<u8>) -> Self {
        let _guard = LIST.lock();
        // SAFETY: the lock is held, and all entries in the list are live.
        unsafe {
            let (next, size) = (__jit_debug_descriptor.first, object.len() as u64);
            let entry = Box::into_raw(Box::new(Entry {
                next,
                previous: null_mut(),
                object: object.as_ptr(),
                size,
            }));
            next.as_mut().into_iter().for_each(|next| next.previous = entry);
            __jit_debug_descriptor.first = entry;
            announce(ADDED, entry);
            Self { entry, _object: object }
        }
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        let _guard = LIST.lock();
        // SAFETY: likewise. The entry came from a box, and is no longer listed when it is freed.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            next.as_mut().into_iter().for_each(|next| next.previous = previous);
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            announce(REMOVED, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// # Safety
/// The lock is held.
unsafe fn announce(action: u32, entry: *mut Entry) {
    // SAFETY: the caller's promise.
    unsafe { (__jit_debug_descriptor.action, __jit_debug_descriptor.changed) = (action, entry) };
    __jit_debug_register_code();
}
