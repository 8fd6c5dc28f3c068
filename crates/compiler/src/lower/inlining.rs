//! `allow-inlining` and `internalise`: prepare a module for LLVM's inliner, which then leaves one function
//! and the library's large helpers.
//!
//! ```text
//! define i32 @helper() noinline optnone    =>    define internal i32 @helper() alwaysinline
//! ```
//!
//! Needs: a program without recursion. Linear in the number of functions and calls.

use crate::llvm::{Linkage, Module, Value};

/// Runs before the library is linked, so that only the library's functions stay `noinline`.
pub fn allow(module: &Module) {
    for function in module.functions() {
        function.remove_attribute("optnone");
        function.remove_attribute("noinline");
    }
}

/// Hides all but `entry`, and has each function inlined that is not `noinline`.
pub fn internalise(module: &Module, entry: Value) {
    for variable in module.variables().filter(|variable| !variable.is_declaration()) {
        variable.set_linkage(Linkage::LLVMInternalLinkage);
    }
    for function in module.functions().filter(|function| !function.is_declaration()) {
        if function == entry {
            continue;
        }
        function.set_linkage(Linkage::LLVMInternalLinkage);
        let stays = function.has_attribute("noinline");
        if stays {
            function.set_calling_convention(0);
        } else {
            function.add_attribute("alwaysinline");
        }
        for call in function.users().into_iter().filter(|user| user.callee() == Some(function)) {
            call.remove_attribute("noinline");
            call.set_calling_convention(function.calling_convention());
        }
    }
}
