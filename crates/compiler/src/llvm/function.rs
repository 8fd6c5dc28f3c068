//! Functions and their attributes.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeIndex};

use super::{Block, Context, Type, UNNAMED, Value, ffi, walk};

pub(super) fn attribute_kind(name: &str) -> u32 {
    let kind = ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
    assert_ne!(kind, 0, "LLVM has no attribute {name}");
    kind
}

fn attribute(name: &str, value: u64) -> LLVMAttributeRef {
    ffi!(LLVMCreateEnumAttribute(Context::raw(), attribute_kind(name), value))
}

impl Value {
    pub fn param(self, index: u32) -> Value {
        Self(ffi!(LLVMGetParam(self.0, index)))
    }

    pub fn params(self) -> impl Iterator<Item = Value> {
        (0..ffi!(LLVMCountParams(self.0))).map(move |index| self.param(index))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        walk(ffi!(LLVMGetFirstBasicBlock(self.0)), LLVMGetNextBasicBlock).map(Block)
    }

    pub fn entry(self) -> Block {
        Block(ffi!(LLVMGetEntryBasicBlock(self.0)))
    }

    /// A snapshot of the function's instructions.
    pub fn instructions(self) -> Vec<Value> {
        self.blocks().flat_map(Block::instructions).collect()
    }

    pub fn append_block(self) -> Block {
        Block(ffi!(LLVMAppendBasicBlockInContext(Context::raw(), self.0, UNNAMED)))
    }

    pub fn is_intrinsic(self) -> bool {
        ffi!(LLVMGetIntrinsicID(self.0)) != 0
    }

    /// Of a function or a call.
    pub fn calling_convention(self) -> u32 {
        if self.is_function() {
            ffi!(LLVMGetFunctionCallConv(self.0))
        } else {
            ffi!(LLVMGetInstructionCallConv(self.0))
        }
    }

    pub fn set_calling_convention(self, convention: u32) {
        if self.is_function() {
            ffi!(LLVMSetFunctionCallConv(self.0, convention));
        } else {
            ffi!(LLVMSetInstructionCallConv(self.0, convention));
        }
    }

    pub fn has_attribute(self, name: &str) -> bool {
        let kind = attribute_kind(name);
        !ffi!(LLVMGetEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, kind)).is_null()
    }

    /// Adds a built-in attribute such as `alwaysinline` to a function or a call.
    pub fn add_attribute(self, name: &str) {
        self.attach(LLVMAttributeFunctionIndex, attribute(name, 0));
    }

    /// Declares that a function neither touches memory nor fails to return.
    pub fn mark_pure(self) {
        for name in ["memory", "nounwind", "willreturn", "speculatable", "nosync"] {
            self.add_attribute(name);
        }
    }

    /// Declares that a function returns, and changes only memory that the module cannot reach.
    pub fn mark_self_contained(self) {
        const INACCESSIBLE_MEMORY: u64 = 0b11 << 2;
        self.attach(LLVMAttributeFunctionIndex, attribute("memory", INACCESSIBLE_MEMORY));
        ["nounwind", "willreturn"].into_iter().for_each(|name| self.add_attribute(name));
    }

    /// Promises that scalable vectors have so many times 128 bits.
    pub fn fix_vector_scale(self, scale: u32) {
        let range = u64::from(scale) << 32 | u64::from(scale);
        self.attach(LLVMAttributeFunctionIndex, attribute("vscale_range", range));
    }

    /// Keeps LLVM from turning this function's code into calls such as `strlen`.
    pub fn forbid_library_calls(self) {
        self.set_string_attribute("no-builtins", "");
    }

    pub fn remove_attribute(self, name: &str) {
        self.detach(LLVMAttributeFunctionIndex, name);
    }

    pub fn set_string_attribute(self, key: &str, value: &str) {
        let (key_start, value_start) = (key.as_ptr().cast(), value.as_ptr().cast());
        let (key_length, value_length) = (key.len() as u32, value.len() as u32);
        let context = Context::raw();
        self.attach(
            LLVMAttributeFunctionIndex,
            ffi!(LLVMCreateStringAttribute(
                context,
                key_start,
                key_length,
                value_start,
                value_length
            )),
        );
    }

    /// `value` is 0 for an attribute that has none.
    pub fn add_param_attribute(self, param: u32, name: &str, value: u64) {
        self.attach(param + 1, attribute(name, value));
    }

    pub fn remove_param_attribute(self, param: u32, name: &str) {
        self.detach(param + 1, name);
    }

    /// The value of an attribute such as `align` on a function's parameter.
    pub fn param_number(self, param: u32, name: &str) -> Option<u64> {
        let found = match self.is_function() {
            true => ffi!(LLVMGetEnumAttributeAtIndex(self.0, param + 1, attribute_kind(name))),
            false => ffi!(LLVMGetCallSiteEnumAttribute(self.0, param + 1, attribute_kind(name))),
        };
        (!found.is_null()).then(|| ffi!(LLVMGetEnumAttributeValue(found)))
    }

    /// The type that a `byval` or `sret` parameter of a function points to.
    pub fn param_pointee(self, param: u32, name: &str) -> Option<Type> {
        let found = ffi!(LLVMGetEnumAttributeAtIndex(self.0, param + 1, attribute_kind(name)));
        (!found.is_null()).then(|| Type(ffi!(LLVMGetTypeAttributeValue(found))))
    }

    /// Promises that the `bits`-wide result of a function or a call is below `end`.
    pub fn set_result_range(self, bits: u32, end: u64) {
        let (context, kind) = (Context::raw(), attribute_kind("range"));
        self.attach(0, ffi!(LLVMCreateConstantRangeAttribute(context, kind, bits, &0, &end)));
    }

    /// Gives this call the range of another's result, if that has one.
    pub fn copy_result_range(self, from: Value) {
        let range = ffi!(LLVMGetCallSiteEnumAttribute(from.0, 0, attribute_kind("range")));
        if !range.is_null() {
            self.attach(0, range);
        }
    }

    pub fn set_param_pointee(self, param: u32, name: &str, pointee: Type) {
        let kind = attribute_kind(name);
        self.attach(param + 1, ffi!(LLVMCreateTypeAttribute(Context::raw(), kind, pointee.0)));
    }

    fn attach(self, at: LLVMAttributeIndex, attribute: LLVMAttributeRef) {
        if self.is_function() {
            ffi!(LLVMAddAttributeAtIndex(self.0, at, attribute));
        } else {
            ffi!(LLVMAddCallSiteAttribute(self.0, at, attribute));
        }
    }

    fn detach(self, at: LLVMAttributeIndex, name: &str) {
        if self.is_function() {
            ffi!(LLVMRemoveEnumAttributeAtIndex(self.0, at, attribute_kind(name)));
        } else {
            ffi!(LLVMRemoveCallSiteEnumAttribute(self.0, at, attribute_kind(name)));
        }
    }
}
