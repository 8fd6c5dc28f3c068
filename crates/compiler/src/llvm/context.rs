//! The calling thread's LLVM context.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::Once;

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{ffi, set_option, take_message};

thread_local! {
    static CURRENT: Cell<LLVMContextRef> = const { Cell::new(std::ptr::null_mut()) };
    static ERRORS: RefCell<String> = const { RefCell::new(String::new()) };
    static FRAME_BYTES: Cell<u64> = const { Cell::new(0) };
    /// For each 128 bits of a scalable vector.
    static SCALABLE_FRAME_BYTES: Cell<u64> = const { Cell::new(0) };
}

/// While this lives, it is the thread's context. Declare it before any module or builder.
pub struct Context {
    outer: LLVMContextRef,
}

impl Context {
    pub fn enter() -> Self {
        let raw = ffi!(LLVMContextCreate());
        ffi!(LLVMContextSetDiagnosticHandler(raw, Some(record_error), std::ptr::null_mut()));
        Self { outer: CURRENT.replace(raw) }
    }

    pub fn raw() -> LLVMContextRef {
        let raw = CURRENT.get();
        assert!(!raw.is_null(), "no LLVM context on this thread");
        raw
    }

    /// Saves the time that naming values takes.
    pub fn discard_names(&self) {
        ffi!(LLVMContextSetDiscardValueNames(Self::raw(), 1));
    }

    /// The errors that LLVM has reported since the last call.
    pub fn take_errors() -> String {
        ERRORS.take()
    }

    /// The stack frames of the functions with `"warn-stack-size"="0"` that were emitted since the
    /// last call. LLVM's C API has no other way to learn their size.
    pub fn take_frame_bytes(vector_bytes: u32) -> u64 {
        FRAME_BYTES.take() + SCALABLE_FRAME_BYTES.take() * u64::from(vector_bytes / 16)
    }

    /// The warning leaves out the slots of scalable vectors. Only a remark tells of those.
    pub fn count_scalable_frames() {
        static ASKED: Once = Once::new();
        ASKED.call_once(|| set_option("-pass-remarks-analysis=stack-frame-layout"));
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        ffi!(LLVMContextDispose(CURRENT.replace(self.outer)));
    }
}

/// Without a handler, LLVM exits on an error.
extern "C" fn record_error(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
    let text = || take_message(ffi!(LLVMGetDiagInfoDescription(info)));
    match ffi!(LLVMGetDiagInfoSeverity(info)) {
        LLVMDiagnosticSeverity::LLVMDSError => {
            ERRORS.with_borrow_mut(|errors| errors.extend([&text(), "\n"]))
        }
        LLVMDiagnosticSeverity::LLVMDSWarning => {
            FRAME_BYTES.set(FRAME_BYTES.get() + frame_bytes_in(&text()).unwrap_or(0))
        }
        LLVMDiagnosticSeverity::LLVMDSRemark => {
            SCALABLE_FRAME_BYTES.set(SCALABLE_FRAME_BYTES.get() + scalable_bytes_in(&text()))
        }
        _ => {}
    }
}

/// The remark has a line such as `Offset: [SP-80-32 x vscale]` for each slot of a frame.
fn scalable_bytes_in(remark: &str) -> u64 {
    let depth = |line: &str| line.split_once(" x vscale]")?.0.rsplit_once('-')?.1.parse().ok();
    remark.lines().filter_map(depth).max().unwrap_or(0)
}

fn frame_bytes_in(warning: &str) -> Option<u64> {
    warning.split_once("stack frame size (")?.1.split_once(')')?.0.parse().ok()
}
