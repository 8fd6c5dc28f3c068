//! What all values have, and global variables.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Linkage, Type, copy_text, ffi, take_message, walk};

/// An instruction, a constant, a parameter, a global variable or a function.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

impl Value {
    pub(super) fn from_nullable(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn ty(self) -> Type {
        Type(ffi!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetValueName2(self.0, &mut length));
        copy_text(start, length)
    }

    /// For people: how the IR's text refers to an instruction, a parameter or a number.
    pub fn label(self) -> String {
        let text = format!("{self:?}");
        let mut words = text.split_whitespace();
        if self.is_instruction() { words.next() } else { words.next_back() }
            .unwrap_or_default()
            .into()
    }

    pub fn set_name(self, name: &str) {
        ffi!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn is_instruction(self) -> bool {
        !ffi!(LLVMIsAInstruction(self.0)).is_null()
    }

    pub fn is_function(self) -> bool {
        !ffi!(LLVMIsAFunction(self.0)).is_null()
    }

    pub fn is_variable(self) -> bool {
        !ffi!(LLVMIsAGlobalVariable(self.0)).is_null()
    }

    pub fn is_param(self) -> bool {
        !ffi!(LLVMIsAArgument(self.0)).is_null()
    }

    pub fn is_block(self) -> bool {
        ffi!(LLVMValueIsBasicBlock(self.0)) != 0
    }

    pub fn operand_count(self) -> u32 {
        ffi!(LLVMGetNumOperands(self.0)) as u32
    }

    pub fn operand(self, index: u32) -> Value {
        Self(ffi!(LLVMGetOperand(self.0, index)))
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    pub fn set_operand(self, index: u32, value: Value) {
        ffi!(LLVMSetOperand(self.0, index, value.0));
    }

    /// One entry for each use. Plain constants keep no list of their uses.
    pub fn users(self) -> Vec<Value> {
        let uses = walk(ffi!(LLVMGetFirstUse(self.0)), LLVMGetNextUse);
        uses.map(|edge| Self(ffi!(LLVMGetUser(edge)))).collect()
    }

    pub fn is_used(self) -> bool {
        !ffi!(LLVMGetFirstUse(self.0)).is_null()
    }

    pub fn replace_uses(self, with: Value) {
        ffi!(LLVMReplaceAllUsesWith(self.0, with.0));
    }

    /// Of a load, a store, an atomic, an alloca or a global.
    pub fn align(self) -> u32 {
        ffi!(LLVMGetAlignment(self.0))
    }

    pub fn with_align(self, bytes: u32) -> Self {
        ffi!(LLVMSetAlignment(self.0, bytes));
        self
    }

    /// The type of a variable's contents, or a function's signature.
    pub fn value_type(self) -> Type {
        Type(ffi!(LLVMGlobalGetValueType(self.0)))
    }

    pub fn is_declaration(self) -> bool {
        ffi!(LLVMIsDeclaration(self.0)) != 0
    }

    pub fn linkage(self) -> Linkage {
        ffi!(LLVMGetLinkage(self.0))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        ffi!(LLVMSetLinkage(self.0, linkage));
    }

    pub fn initializer(self) -> Option<Value> {
        Self::from_nullable(ffi!(LLVMGetInitializer(self.0)))
    }

    pub fn set_initializer(self, constant: Value) {
        ffi!(LLVMSetInitializer(self.0, constant.0));
    }

    pub fn is_read_only(self) -> bool {
        ffi!(LLVMIsGlobalConstant(self.0)) != 0
    }

    pub fn set_read_only(self, read_only: bool) {
        ffi!(LLVMSetGlobalConstant(self.0, read_only.into()));
    }

    /// Deletes an unused instruction, function or variable.
    pub fn erase(self) {
        if self.is_function() {
            ffi!(LLVMDeleteFunction(self.0));
        } else if self.is_variable() {
            ffi!(LLVMDeleteGlobal(self.0));
        } else {
            ffi!(LLVMInstructionEraseFromParent(self.0));
        }
    }

    /// Redirects all uses to `with`, then erases `self`.
    pub fn replace(self, with: Value) {
        self.replace_uses(with);
        self.erase();
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&take_message(ffi!(LLVMPrintValueToString(self.0))))
    }
}
