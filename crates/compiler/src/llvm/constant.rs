//! Making and reading constants.

use llvm_sys::core::*;

use super::{Opcode, Type, Value, ffi};

impl Type {
    /// An integer, repeated in each lane if the type is a vector.
    pub fn const_int(self, value: i64) -> Value {
        let bits = self.scalar().bits();
        let low = if bits < 64 { value as u64 & ((1 << bits) - 1) } else { value as u64 };
        self.fill(Value(ffi!(LLVMConstInt(self.scalar().0, low, (bits > 64).into()))))
    }

    /// A float, repeated in each lane if the type is a vector.
    pub fn const_float(self, value: f64) -> Value {
        self.fill(Value(ffi!(LLVMConstReal(self.scalar().0, value))))
    }

    fn fill(self, scalar: Value) -> Value {
        if self.is_vector() { Value::vector(&vec![scalar; self.lanes() as usize]) } else { scalar }
    }

    pub fn zero(self) -> Value {
        Value(ffi!(LLVMConstNull(self.0)))
    }

    pub fn undef(self) -> Value {
        Value(ffi!(LLVMGetUndef(self.0)))
    }

    pub fn poison(self) -> Value {
        Value(ffi!(LLVMGetPoison(self.0)))
    }
}

impl Value {
    pub fn bool(value: bool) -> Self {
        Type::i1().const_int(value.into())
    }

    pub fn i32(value: u32) -> Self {
        Type::i32().const_int(value.into())
    }

    pub fn i64(value: i64) -> Self {
        Type::i64().const_int(value)
    }

    /// An array of the text's bytes and a NUL.
    pub fn c_string(text: &str) -> Self {
        Self(ffi!(LLVMConstStringInContext2(
            super::Context::raw(),
            text.as_ptr().cast(),
            text.len(),
            0
        )))
    }

    pub fn vector(lanes: &[Value]) -> Self {
        Self(ffi!(LLVMConstVector(lanes.as_ptr().cast_mut().cast(), lanes.len() as u32)))
    }

    /// The constant address that lies `bytes` behind a global's.
    pub fn const_offset(self, bytes: u64) -> Self {
        Self(ffi!(LLVMConstGEP2(Type::i8().0, self.0, &mut Self::i64(bytes as i64).0, 1)))
    }

    pub fn is_constant(self) -> bool {
        ffi!(LLVMIsConstant(self.0)) != 0
    }

    /// Undefined or poison.
    pub fn is_undef(self) -> bool {
        ffi!(LLVMIsUndef(self.0)) != 0
    }

    pub fn is_zero(self) -> bool {
        ffi!(LLVMIsNull(self.0)) != 0
    }

    /// The sign-extended value of a scalar integer constant.
    pub fn as_int(self) -> Option<i64> {
        let is_int = !ffi!(LLVMIsAConstantInt(self.0)).is_null();
        (is_int && self.ty().is_int() && self.ty().bits() <= 64)
            .then(|| ffi!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// The zero-extended value of a scalar integer constant.
    pub fn as_uint(self) -> Option<u64> {
        self.as_int().map(|_| ffi!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// The value of a float constant, or of a vector that repeats one.
    pub fn as_float(self) -> Option<f64> {
        if self.is_constant() && self.ty().is_vector() {
            let first = self.element(0)?;
            let repeats = (1..self.ty().lanes()).all(|lane| self.element(lane) == Some(first));
            return first.as_float().filter(|_| repeats);
        }
        let is_float = !ffi!(LLVMIsAConstantFP(self.0)).is_null();
        is_float.then(|| ffi!(LLVMConstRealGetDouble(self.0, &mut 0)))
    }

    /// An element of a constant vector, array or struct.
    pub fn element(self, index: u32) -> Option<Value> {
        Self::from_nullable(ffi!(LLVMGetAggregateElement(self.0, index)))
    }

    /// The operation of a constant expression.
    pub fn expression_opcode(self) -> Option<Opcode> {
        (!ffi!(LLVMIsAConstantExpr(self.0)).is_null()).then(|| ffi!(LLVMGetConstOpcode(self.0)))
    }
}
