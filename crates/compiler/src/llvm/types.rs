//! Types, and their sizes under a module's data layout.

use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::{Context, TypeKind, ffi, take_message};

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

impl Type {
    pub fn void() -> Self {
        Self(ffi!(LLVMVoidTypeInContext(Context::raw())))
    }

    pub fn token() -> Self {
        Self(ffi!(LLVMTokenTypeInContext(Context::raw())))
    }

    pub fn int(bits: u32) -> Self {
        Self(ffi!(LLVMIntTypeInContext(Context::raw(), bits)))
    }

    pub fn i1() -> Self {
        Self::int(1)
    }

    pub fn i8() -> Self {
        Self::int(8)
    }

    pub fn i32() -> Self {
        Self::int(32)
    }

    pub fn i64() -> Self {
        Self::int(64)
    }

    pub fn f16() -> Self {
        Self(ffi!(LLVMHalfTypeInContext(Context::raw())))
    }

    pub fn f32() -> Self {
        Self(ffi!(LLVMFloatTypeInContext(Context::raw())))
    }

    pub fn f64() -> Self {
        Self(ffi!(LLVMDoubleTypeInContext(Context::raw())))
    }

    pub fn ptr(address_space: u32) -> Self {
        Self(ffi!(LLVMPointerTypeInContext(Context::raw(), address_space)))
    }

    pub fn vector(self, lanes: u32) -> Self {
        Self(ffi!(LLVMVectorType(self.0, lanes)))
    }

    pub fn array(self, length: u64) -> Self {
        Self(ffi!(LLVMArrayType2(self.0, length)))
    }

    pub fn structure(fields: &[Type], packed: bool) -> Self {
        let (start, count) = (fields.as_ptr().cast_mut().cast(), fields.len() as u32);
        Self(ffi!(LLVMStructTypeInContext(Context::raw(), start, count, packed.into())))
    }

    pub fn function(result: Type, params: &[Type]) -> Self {
        let (start, count) = (params.as_ptr().cast_mut().cast(), params.len() as u32);
        Self(ffi!(LLVMFunctionType(result.0, start, count, 0)))
    }

    pub fn kind(self) -> TypeKind {
        ffi!(LLVMGetTypeKind(self.0))
    }

    pub fn is_void(self) -> bool {
        self.kind() == TypeKind::LLVMVoidTypeKind
    }

    pub fn is_int(self) -> bool {
        self.kind() == TypeKind::LLVMIntegerTypeKind
    }

    pub fn is_float(self) -> bool {
        use TypeKind::*;
        matches!(self.kind(), LLVMHalfTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind)
    }

    pub fn is_ptr(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind
    }

    pub fn is_vector(self) -> bool {
        self.kind() == TypeKind::LLVMVectorTypeKind
    }

    pub fn is_struct(self) -> bool {
        self.kind() == TypeKind::LLVMStructTypeKind
    }

    /// Of a struct: whether it has no padding.
    pub fn is_packed(self) -> bool {
        ffi!(LLVMIsPackedStruct(self.0)) != 0
    }

    pub fn is_array(self) -> bool {
        self.kind() == TypeKind::LLVMArrayTypeKind
    }

    /// The width of an integer, a float or a pointer.
    pub fn bits(self) -> u32 {
        match self.kind() {
            TypeKind::LLVMIntegerTypeKind => ffi!(LLVMGetIntTypeWidth(self.0)),
            TypeKind::LLVMHalfTypeKind => 16,
            TypeKind::LLVMFloatTypeKind => 32,
            _ => 64,
        }
    }

    /// The length of a vector; 1 for any other type.
    pub fn lanes(self) -> u32 {
        if self.is_vector() { ffi!(LLVMGetVectorSize(self.0)) } else { 1 }
    }

    /// The element of a vector; any other type itself.
    pub fn scalar(self) -> Self {
        if self.is_vector() { self.element() } else { self }
    }

    /// `scalar`, or a vector of it where `self` is a vector.
    pub fn with_scalar(self, scalar: Type) -> Self {
        if self.is_vector() { scalar.vector(self.lanes()) } else { scalar }
    }

    /// The type in which a scalar or a vector is kept in memory: integers grow to 1, 2, 4 or more
    /// whole bytes.
    pub fn stored(self) -> Self {
        let widened = || Self::int(self.scalar().bits().next_power_of_two().max(8));
        if self.scalar().is_int() { self.with_scalar(widened()) } else { self }
    }

    /// The element of a vector or an array.
    pub fn element(self) -> Self {
        Self(ffi!(LLVMGetElementType(self.0)))
    }

    pub fn array_length(self) -> u64 {
        ffi!(LLVMGetArrayLength2(self.0))
    }

    pub fn field(self, index: u32) -> Self {
        Self(ffi!(LLVMStructGetTypeAtIndex(self.0, index)))
    }

    pub fn fields(self) -> Vec<Type> {
        (0..ffi!(LLVMCountStructElementTypes(self.0))).map(|index| self.field(index)).collect()
    }

    pub fn address_space(self) -> u32 {
        ffi!(LLVMGetPointerAddressSpace(self.0))
    }

    /// The result of a function type.
    pub fn result(self) -> Self {
        Self(ffi!(LLVMGetReturnType(self.0)))
    }

    /// The parameters of a function type.
    pub fn params(self) -> Vec<Type> {
        let mut params = vec![self; ffi!(LLVMCountParamTypes(self.0)) as usize];
        ffi!(LLVMGetParamTypes(self.0, params.as_mut_ptr().cast()));
        params
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&take_message(ffi!(LLVMPrintTypeToString(self.0))))
    }
}

/// A module's data layout.
#[derive(Clone, Copy)]
pub struct Layout(pub(super) LLVMTargetDataRef);

impl Layout {
    /// The distance between array elements of this type.
    pub fn size(self, ty: Type) -> u64 {
        ffi!(LLVMABISizeOfType(self.0, ty.0))
    }

    /// The bytes that a store of this type writes.
    pub fn store_size(self, ty: Type) -> u64 {
        ffi!(LLVMStoreSizeOfType(self.0, ty.0))
    }

    pub fn align(self, ty: Type) -> u32 {
        ffi!(LLVMABIAlignmentOfType(self.0, ty.0))
    }

    pub fn field_offset(self, structure: Type, field: u32) -> u64 {
        ffi!(LLVMOffsetOfElement(self.0, structure.0, field))
    }
}
