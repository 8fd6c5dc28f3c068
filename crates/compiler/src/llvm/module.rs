//! Modules: reading, writing, linking and optimising them.

use std::fmt;
use std::ptr::null_mut;

use anyhow::{Result, bail, ensure};
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::ir_reader::LLVMParseIRInContext2;
use llvm_sys::linker::LLVMLinkModules2;
use llvm_sys::prelude::*;
use llvm_sys::target::LLVMGetModuleDataLayout;
use llvm_sys::transforms::pass_builder::*;

use super::{Context, Layout, Machine, Type, UNNAMED, Value, c_string, ffi, take_message, walk};

/// Owns the module.
pub struct Module(pub(super) LLVMModuleRef);

fn copy_to_buffer(bytes: &[u8]) -> LLVMMemoryBufferRef {
    ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), UNNAMED))
}

pub(super) fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    let (start, size) = ffi!((LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)));
    let bytes = ffi!(std::slice::from_raw_parts(start.cast::<u8>(), size)).to_vec();
    ffi!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

impl Module {
    pub fn empty() -> Self {
        Self(ffi!(LLVMModuleCreateWithNameInContext(UNNAMED, Context::raw())))
    }

    /// # Safety
    ///
    /// `raw` is a module of the thread's context, and nothing else owns it.
    pub unsafe fn from_raw(raw: LLVMModuleRef) -> Self {
        Self(raw)
    }

    pub fn from_bitcode(bitcode: &[u8]) -> Result<Self> {
        let (buffer, mut module) = (copy_to_buffer(bitcode), null_mut());
        let failed = ffi!(LLVMParseBitcodeInContext2(Context::raw(), buffer, &mut module)) != 0;
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        ensure!(!failed, "unreadable bitcode: {}", Context::take_errors());
        Ok(Self(module))
    }

    /// A module whose function bodies are read when they are linked into another.
    pub fn from_bitcode_lazily(bitcode: &[u8]) -> Result<Self> {
        let (buffer, mut module) = (copy_to_buffer(bitcode), null_mut());
        let failed = ffi!(LLVMGetBitcodeModuleInContext2(Context::raw(), buffer, &mut module)) != 0;
        ensure!(!failed, "unreadable bitcode: {}", Context::take_errors());
        Ok(Self(module))
    }

    pub fn from_text(text: &str) -> Result<Self> {
        let (buffer, mut module, mut message) =
            (copy_to_buffer(text.as_bytes()), null_mut(), null_mut());
        // LLVM's parser needs values to keep their names.
        let discards_names = ffi!(LLVMContextShouldDiscardValueNames(Context::raw()));
        ffi!(LLVMContextSetDiscardValueNames(Context::raw(), 0));
        let failed =
            ffi!(LLVMParseIRInContext2(Context::raw(), buffer, &mut module, &mut message)) != 0;
        ffi!(LLVMContextSetDiscardValueNames(Context::raw(), discards_names));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        ensure!(!failed, "unreadable IR: {}", take_message(message));
        Ok(Self(module))
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        take_buffer(ffi!(LLVMWriteBitcodeToMemoryBuffer(self.0)))
    }

    /// Adds `other`'s definitions; its `linkonce` and internal ones only where they are needed.
    pub fn link(&self, other: Module) -> Result<()> {
        let other = std::mem::ManuallyDrop::new(other);
        ensure!(ffi!(LLVMLinkModules2(self.0, other.0)) == 0, "{}", Context::take_errors());
        Ok(())
    }

    pub fn verify(&self) -> Result<()> {
        let (action, mut message) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        let failed = ffi!(LLVMVerifyModule(self.0, action, &mut message)) != 0;
        let message = take_message(message);
        ensure!(!failed, "invalid IR: {message}");
        Ok(())
    }

    pub fn strip_debug_info(&self) {
        ffi!(llvm_sys::debuginfo::LLVMStripModuleDebugInfo(self.0));
    }

    pub fn layout(&self) -> Layout {
        Layout(ffi!(LLVMGetModuleDataLayout(self.0)))
    }

    pub fn copy_layout(&self, other: &Module) {
        ffi!(LLVMSetDataLayout(self.0, LLVMGetDataLayoutStr(other.0)));
    }

    pub fn set_target(&self, triple: &str, data_layout: &str) {
        ffi!(LLVMSetTarget(self.0, c_string(triple).as_ptr()));
        ffi!(LLVMSetDataLayout(self.0, c_string(data_layout).as_ptr()));
    }

    pub fn functions(&self) -> impl Iterator<Item = Value> + use<> {
        walk(ffi!(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction).map(Value)
    }

    pub fn variables(&self) -> impl Iterator<Item = Value> + use<> {
        walk(ffi!(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal).map(Value)
    }

    pub fn function(&self, name: &str) -> Option<Value> {
        Value::from_nullable(ffi!(LLVMGetNamedFunctionWithLength(
            self.0,
            name.as_ptr().cast(),
            name.len()
        )))
    }

    /// A new function, whose name gets a suffix if it is taken.
    pub fn add_function(&self, name: &str, signature: Type) -> Value {
        Value(ffi!(LLVMAddFunction(self.0, c_string(name).as_ptr(), signature.0)))
    }

    /// The function of this name, declared first if need be.
    pub fn declare(&self, name: &str, signature: Type) -> Value {
        self.function(name).unwrap_or_else(|| self.add_function(name, signature))
    }

    /// All calls to the function of this name.
    pub fn calls_to(&self, name: &str) -> Vec<Value> {
        let Some(function) = self.function(name) else { return Vec::new() };
        function.users().into_iter().filter(|user| user.callee() == Some(function)).collect()
    }

    pub fn add_variable(&self, name: &str, ty: Type, address_space: u32) -> Value {
        Value(ffi!(LLVMAddGlobalInAddressSpace(
            self.0,
            ty.0,
            c_string(name).as_ptr(),
            address_space
        )))
    }

    /// Runs a pipeline in the syntax of `opt -passes=`, with `machine`'s cost model.
    pub fn run_passes(&self, passes: &str, machine: Option<&Machine>) -> Result<()> {
        run(self, passes, machine, |passes, machine, options| {
            ffi!(LLVMRunPasses(self.0, passes, machine, options))
        })
    }
}

impl Value {
    /// Runs a pipeline of function passes on this function.
    pub fn run_passes(self, passes: &str, machine: Option<&Machine>) -> Result<()> {
        let module = std::mem::ManuallyDrop::new(Module(ffi!(LLVMGetGlobalParent(self.0))));
        run(&module, passes, machine, |passes, machine, options| {
            ffi!(LLVMRunPassesOnFunction(self.0, passes, machine, options))
        })
    }
}

fn run(
    module: &Module,
    passes: &str,
    machine: Option<&Machine>,
    call: impl FnOnce(
        *const std::ffi::c_char,
        llvm_sys::target_machine::LLVMTargetMachineRef,
        LLVMPassBuilderOptionsRef,
    ) -> llvm_sys::error::LLVMErrorRef,
) -> Result<()> {
    let options = ffi!(LLVMCreatePassBuilderOptions());
    let error = super::masked_loads::guard(module, passes, || {
        call(c_string(passes).as_ptr(), machine.map_or(null_mut(), |machine| machine.0), options)
    });
    ffi!(LLVMDisposePassBuilderOptions(options));
    if !error.is_null() {
        let raw = ffi!(LLVMGetErrorMessage(error));
        let message = ffi!(std::ffi::CStr::from_ptr(raw)).to_string_lossy().into_owned();
        ffi!(LLVMDisposeErrorMessage(raw));
        bail!("passes `{passes}`: {message}");
    }
    Ok(())
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&take_message(ffi!(LLVMPrintModuleToString(self.0))))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.0));
    }
}
