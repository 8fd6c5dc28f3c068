//! `allow-inlining` and `internalise`: prepare a module for LLVM's inliner, which then leaves one function
//! and the library's large helpers.
//!
//! ```text
//! define i32 @helper() noinline optnone    =>    define internal i32 @helper() alwaysinline
//! ```
//!
//! Needs: a program without recursion. Linear in the number of functions and calls.

use crate::analysis::effects;
use crate::llvm::{Linkage, Module, Value};

/// Runs before the library is linked, so that only the library's functions stay `noinline`.
pub fn allow(module: &Module) {
    for function in module.functions() {
        function.remove_attribute("optnone");
        function.remove_attribute("noinline");
        if !function.is_declaration() {
            effects::mark_program_function(function);
        }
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
        if function.has_attribute("noinline") {
            keep_out_of_line(function);
        } else {
            function.add_attribute("alwaysinline");
            match_calls(function);
        }
    }
}

pub fn keep_out_of_line(function: Value) {
    function.remove_attribute("alwaysinline");
    function.add_attribute("noinline");
    function.set_calling_convention(0);
    match_calls(function);
}

/// Lets the function alone decide how it is called.
fn match_calls(function: Value) {
    for call in function.users().into_iter().filter(|user| user.callee() == Some(function)) {
        call.remove_attribute("noinline");
        call.remove_attribute("alwaysinline");
        call.set_calling_convention(function.calling_convention());
    }
}
