//! Calls of inline assembly.

use llvm_sys::core::*;

use super::{Value, copy_text, ffi};

impl Value {
    /// The text of the inline assembly that a call runs.
    pub fn assembly(self) -> Option<String> {
        let (target, mut length) = (ffi!(LLVMGetCalledValue(self.0)), 0);
        (!ffi!(LLVMIsAInlineAsm(target)).is_null()).then(|| {
            let start = ffi!(LLVMGetInlineAsmAsmString(target, &mut length));
            copy_text(start, length)
        })
    }

    /// The constraints of the inline assembly that a call runs.
    pub fn constraints(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetInlineAsmConstraintString(LLVMGetCalledValue(self.0), &mut length));
        copy_text(start, length)
    }

    pub fn set_constraints(self, constraints: &str) {
        let (old, mut length) = (ffi!(LLVMGetCalledValue(self.0)), 0);
        let text = ffi!(LLVMGetInlineAsmAsmString(old, &mut length));
        let new = ffi!(LLVMGetInlineAsm(
            LLVMGetInlineAsmFunctionType(old),
            text,
            length,
            constraints.as_ptr().cast(),
            constraints.len(),
            LLVMGetInlineAsmHasSideEffects(old),
            LLVMGetInlineAsmNeedsAlignedStack(old),
            LLVMGetInlineAsmDialect(old),
            LLVMGetInlineAsmCanUnwind(old),
        ));
        self.set_operand(self.operand_count() - 1, Value(new));
    }
}
