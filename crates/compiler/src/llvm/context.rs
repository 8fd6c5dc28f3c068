//! The calling thread's LLVM context.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{ffi, take_message};

thread_local! {
    static CURRENT: Cell<LLVMContextRef> = const { Cell::new(std::ptr::null_mut()) };
    static ERRORS: RefCell<String> = const { RefCell::new(String::new()) };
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
}

impl Drop for Context {
    fn drop(&mut self) {
        ffi!(LLVMContextDispose(CURRENT.replace(self.outer)));
    }
}

/// Without a handler, LLVM exits on an error.
extern "C" fn record_error(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
    if ffi!(LLVMGetDiagInfoSeverity(info)) == LLVMDiagnosticSeverity::LLVMDSError {
        let text = take_message(ffi!(LLVMGetDiagInfoDescription(info)));
        ERRORS.with_borrow_mut(|errors| errors.extend([&text, "\n"]));
    }
}
