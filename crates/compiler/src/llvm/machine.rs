//! LLVM's code generators.

use std::ptr::null_mut;
use std::sync::Once;

use anyhow::{Result, ensure};
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;

use super::module::take_buffer;
use super::{Context, Module, c_string, ffi, take_message};

pub struct Machine(pub(super) LLVMTargetMachineRef);

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Least,
    Normal,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Assembly,
    Object,
}

/// Sets one of LLVM's command-line options, for the whole process.
pub fn set_option(option: &str) {
    let option = c_string(option);
    let words = [c"ferrulec".as_ptr(), option.as_ptr()];
    ffi!(LLVMParseCommandLineOptions(2, words.as_ptr(), std::ptr::null()));
}

fn register_target(triple: &str) {
    static ARM: Once = Once::new();
    static CPU: Once = Once::new();
    static X86: Once = Once::new();
    static NVPTX: Once = Once::new();
    if triple.starts_with("nvptx") {
        NVPTX.call_once(|| {
            ffi!(LLVMInitializeNVPTXTargetInfo());
            ffi!(LLVMInitializeNVPTXTarget());
            ffi!(LLVMInitializeNVPTXTargetMC());
            ffi!(LLVMInitializeNVPTXAsmPrinter());
        });
        return;
    }
    CPU.call_once(|| {
        // LLVM 22's loop vectoriser may assume that an index such as `i & 3` does not wrap, and then
        // leave out the test of that. So it takes only loops that need no such assumption.
        set_option("-vectorize-scev-check-threshold=0");
        set_option("-pragma-vectorize-scev-check-threshold=0");
    });
    if triple.starts_with("aarch64") {
        ARM.call_once(|| {
            ffi!(LLVMInitializeAArch64TargetInfo());
            ffi!(LLVMInitializeAArch64Target());
            ffi!(LLVMInitializeAArch64TargetMC());
            ffi!(LLVMInitializeAArch64AsmPrinter());
            ffi!(LLVMInitializeAArch64AsmParser());
            // Of the selectors for quick code, one knows no SVE, and one takes a vector of offsets for
            // a scalar.
            set_option("-aarch64-enable-global-isel-at-O=-1");
            set_option("-fast-isel=false");
        });
    } else {
        X86.call_once(|| {
            ffi!(LLVMInitializeX86TargetInfo());
            ffi!(LLVMInitializeX86Target());
            ffi!(LLVMInitializeX86TargetMC());
            ffi!(LLVMInitializeX86AsmPrinter());
            ffi!(LLVMInitializeX86AsmParser());
        });
    }
}

impl Machine {
    /// A generator of position-independent code.
    pub fn new(triple: &str, cpu: &str, features: &str, effort: Effort) -> Result<Self> {
        register_target(triple);
        let (triple, mut target, mut message) = (c_string(triple), null_mut(), null_mut());
        let failed = ffi!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message)) != 0;
        ensure!(!failed, "{}", take_message(message));
        let level = match effort {
            Effort::Least => LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
            Effort::Normal => LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
        };
        Ok(Self(ffi!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            c_string(cpu).as_ptr(),
            c_string(features).as_ptr(),
            level,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelSmall,
        ))))
    }

    /// Gives `module` this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        let layout = ffi!(LLVMCreateTargetDataLayout(self.0));
        let text = take_message(ffi!(LLVMCopyStringRepOfTargetData(layout)));
        ffi!(LLVMDisposeTargetData(layout));
        module.set_target(&take_message(ffi!(LLVMGetTargetMachineTriple(self.0))), &text);
    }

    pub fn emit(&self, module: &Module, output: Output) -> Result<Vec<u8>> {
        let kind = match output {
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        let status = ffi!(LLVMTargetMachineEmitToMemoryBuffer(
            self.0,
            module.0,
            kind,
            &mut message,
            &mut buffer
        ));
        ensure!(status == 0, "{}", take_message(message));
        let (bytes, errors) = (take_buffer(buffer), Context::take_errors());
        ensure!(errors.is_empty(), "{errors}");
        Ok(bytes)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.0));
    }
}
