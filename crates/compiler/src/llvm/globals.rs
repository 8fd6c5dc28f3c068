//! What the front end reads and sets on functions, variables and their initialisers.

use std::ffi::c_char;

use llvm_sys::LLVMAttributeFunctionIndex;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::function::attribute_kind;
use super::instruction::{metadata_kind, raw_node};
use super::{Context, Module, Type, Value, copy_text, ffi, walk};

unsafe extern "C" {
    // llvm-sys declares the size as an input.
    #[link_name = "LLVMGetRawDataValues"]
    fn raw_data_values(constant: LLVMValueRef, size: *mut usize) -> *const c_char;
}

impl Value {
    /// The items of a metadata node that is attached to a function; none if there is no such node.
    pub fn function_metadata(self, kind: &str) -> Vec<Value> {
        let (kind, mut count) = (metadata_kind(kind), 0);
        let entries = ffi!(LLVMGlobalCopyAllMetadata(self.0, &mut count));
        let node = (0..count as u32)
            .find(|&index| ffi!(LLVMValueMetadataEntriesGetKind(entries, index)) == kind)
            .map(|index| ffi!(LLVMValueMetadataEntriesGetMetadata(entries, index)));
        ffi!(LLVMDisposeValueMetadataEntries(entries));
        let Some(node) = node else { return Vec::new() };
        let node = ffi!(LLVMMetadataAsValue(Context::raw(), node));
        let mut items = vec![self; ffi!(LLVMGetMDNodeNumOperands(node)) as usize];
        ffi!(LLVMGetMDNodeOperands(node, items.as_mut_ptr().cast()));
        items
    }

    pub fn set_function_metadata(self, kind: &str, items: &[Value]) {
        // As a value, a node of one constant would decay to that constant.
        ffi!(LLVMGlobalSetMetadata(self.0, metadata_kind(kind), raw_node(items)));
    }

    /// A string for a metadata node.
    pub fn metadata_string(text: &str) -> Value {
        let string = ffi!(LLVMMDStringInContext2(Context::raw(), text.as_ptr().cast(), text.len()));
        Self(ffi!(LLVMMetadataAsValue(Context::raw(), string)))
    }

    /// The inverse of [`Value::metadata_string`]; empty for any other value.
    pub fn metadata_text(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetMDString(self.0, &mut length));
        copy_text(start, length as usize)
    }

    pub fn string_attribute(self, key: &str) -> Option<String> {
        let (start, length) = (key.as_ptr().cast(), key.len() as u32);
        let found =
            ffi!(LLVMGetStringAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, start, length));
        let mut length = 0;
        (!found.is_null()).then(|| {
            let start = ffi!(LLVMGetStringAttributeValue(found, &mut length));
            copy_text(start, length as usize)
        })
    }

    /// The `align` attribute of a function's parameter or a call's argument, or 0.
    pub fn param_align(self, param: u32) -> u32 {
        let get = if self.is_function() {
            LLVMGetEnumAttributeAtIndex
        } else {
            LLVMGetCallSiteEnumAttribute
        };
        let found = ffi!(get(self.0, param + 1, attribute_kind("align")));
        if found.is_null() { 0 } else { ffi!(LLVMGetEnumAttributeValue(found)) as u32 }
    }

    /// Makes a pointer parameter stand for a copy of the `pointee` that the caller names.
    pub fn pass_by_value(self, param: u32, pointee: Type) {
        let byval =
            ffi!(LLVMCreateTypeAttribute(Context::raw(), attribute_kind("byval"), pointee.0));
        ffi!(LLVMAddAttributeAtIndex(self.0, param + 1, byval));
    }

    /// Promises that an `add`, `sub`, `mul` or `shl` does not overflow.
    pub fn set_no_wrap(self, signed: bool, unsigned: bool) {
        ffi!((LLVMSetNSW(self.0, signed.into()), LLVMSetNUW(self.0, unsigned.into())));
    }

    pub fn leave_comdat(self) {
        ffi!(llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut()));
    }

    /// Whether a call passes what its callee takes.
    pub fn matches_callee(self, callee: Value) -> bool {
        ffi!(LLVMGetCalledFunctionType(self.0)) == callee.value_type().0
    }

    /// The bytes of a constant array or vector of plain numbers.
    pub fn raw_data(&self) -> Option<&[u8]> {
        let mut size = 0;
        (!ffi!(LLVMIsAConstantDataSequential(self.0)).is_null()).then(|| {
            let start = ffi!(raw_data_values(self.0, &mut size));
            ffi!(std::slice::from_raw_parts(start.cast(), size))
        })
    }

    /// The bits of a scalar integer or floating-point constant.
    pub fn as_bits(self) -> Option<u64> {
        if !self.ty().is_float() {
            return self.as_uint();
        }
        Self(ffi!(LLVMConstBitCast(self.0, Type::int(self.ty().bits()).0))).as_uint()
    }
}

impl Type {
    /// A function that takes any arguments after `first`.
    pub fn variadic(result: Type, mut first: Type) -> Self {
        Self(ffi!(LLVMFunctionType(result.0, &mut first.0, 1, 1)))
    }

    /// A constant of this vector, array or struct type.
    pub fn const_composite(self, parts: &[Value]) -> Value {
        let (start, count) = (parts.as_ptr().cast_mut().cast(), parts.len());
        if self.is_vector() {
            Value::vector(parts)
        } else if self.is_array() {
            Value(ffi!(LLVMConstArray2(self.element().0, start, count as u64)))
        } else {
            Value(ffi!(LLVMConstNamedStruct(self.0, start, count as u32)))
        }
    }
}

impl Module {
    pub fn variable(&self, name: &str) -> Option<Value> {
        let (start, length) = (name.as_ptr().cast(), name.len());
        Value::from_nullable(ffi!(LLVMGetNamedGlobalWithLength(self.0, start, length)))
    }

    /// Whether there is assembly outside any function.
    pub fn has_assembly(&self) -> bool {
        let mut length = 0;
        ffi!(LLVMGetModuleInlineAsm(self.0, &mut length));
        length > 0
    }

    /// Replaces each alias by what it names.
    pub fn resolve_aliases(&self) {
        for alias in walk(ffi!(LLVMGetFirstGlobalAlias(self.0)), LLVMGetNextGlobalAlias) {
            Value(alias).replace_uses(Value(ffi!(LLVMAliasGetAliasee(alias))));
            Value(alias).set_linkage(super::Linkage::LLVMInternalLinkage);
        }
    }
}
