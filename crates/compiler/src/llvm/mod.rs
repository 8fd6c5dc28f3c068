//! A thin wrapper over LLVM's C API.
//!
//! A thread works in one [`Context`] at a time, so types and constants need no context argument.
//! [`Type`], [`Value`] and [`Block`] are copyable handles with LLVM's own rules: they last until
//! they are erased or the context ends, and each accessor is for the kind of value that it names.
//! The type system does not enforce this, which is one reason that the compiler has its own process.

mod block;
mod builder;
mod constant;
mod context;
mod debug;
mod demote;
mod function;
mod globals;
mod inline_assembly;
mod instruction;
mod machine;
mod masked_loads;
mod module;
mod predicate;
mod relocate;
mod types;
mod value;

pub use block::Block;
pub use builder::Builder;
pub use context::Context;
pub use debug::{DebugBuilder, Declaration, Location, Node};
pub use llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as RmwOp, LLVMIntPredicate as IntPredicate,
    LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMRealPredicate as FloatPredicate,
    LLVMTypeKind as TypeKind,
};
pub use machine::{Effort, Machine, Output, set_option};
pub use module::Module;
pub use predicate::{mirror, negate, signed};
pub use types::{Layout, Type};
pub use value::Value;

use std::ffi::{CStr, CString, c_char};

/// Calls into LLVM under the rules above.
macro_rules! ffi {
    ($call:expr) => {{
        // SAFETY: handles are live and of the kind that the call expects; see the module's rules.
        unsafe { $call }
    }};
}
use ffi;

/// The empty name that all new instructions get.
const UNNAMED: *const c_char = c"".as_ptr();

/// `text` up to its first NUL.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies and frees a message that LLVM allocated.
fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    let text = ffi!(CStr::from_ptr(message)).to_string_lossy().into_owned();
    ffi!(llvm_sys::core::LLVMDisposeMessage(message));
    text
}

/// Copies a string that LLVM keeps.
fn copy_text(start: *const c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    String::from_utf8_lossy(ffi!(std::slice::from_raw_parts(start.cast(), length))).into_owned()
}

/// Walks one of LLVM's lists. The item just returned may be erased.
fn walk<T>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let mut upcoming = first;
    std::iter::from_fn(move || {
        let item = upcoming;
        (!item.is_null()).then(|| {
            upcoming = ffi!(next(item));
            item
        })
    })
}
