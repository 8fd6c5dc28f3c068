//! Runs clang on one source, through the shim in `clang.cpp`.

use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ferrule_binary::text;
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};

use super::files::{DECLARATIONS, Files, PRELUDE};
use super::options::CompileOptions;
use crate::llvm::{Context, Module};

/// Diagnostics past this size are dropped.
const MAX_LOG_BYTES: usize = 1 << 20;

/// Arguments that a build gets only after it has failed with this in its log. Parsing the extra
/// declarations would slow every program, and `asm` is an ordinary name in standard OpenCL C.
const ON_DEMAND: [(&str, &[&str]); 2] = [
    ("intel_sub_group", &["-include", DECLARATIONS]),
    ("undeclared identifier 'asm'", &["-Dasm=__asm__"]),
];

#[repr(C)]
struct Contents {
    text: *const u8,
    size: usize,
    identity: u64,
}

#[repr(C)]
struct Host {
    state: *mut c_void,
    read: unsafe extern "C" fn(*mut c_void, *const u8, usize, *mut Contents) -> bool,
    log: unsafe extern "C" fn(*mut c_void, *const u8, usize),
}

unsafe extern "C" {
    fn ferrule_clang(
        context: LLVMContextRef,
        arguments: *const *const c_char,
        count: usize,
        host: *const Host,
    ) -> LLVMModuleRef;
}

struct State<'a> {
    files: &'a mut Files,
    log: Vec<u8>,
}

/// Compiles to unoptimised spir64 IR in the current context, with all diagnostics in `log`.
pub fn compile(files: &mut Files, options: &CompileOptions, log: &mut String) -> Option<Module> {
    let mut extra = Vec::new();
    let mut untried = ON_DEMAND.to_vec();
    loop {
        if let Some(module) = run(files, options, &extra, log) {
            return Some(module);
        }
        let wanted = untried.iter().position(|(symptom, _)| log.contains(symptom))?;
        extra.extend(untried.remove(wanted).1);
        log.clear();
    }
}

fn run(
    files: &mut Files,
    options: &CompileOptions,
    extra: &[&str],
    log: &mut String,
) -> Option<Module> {
    // Embedded headers lie in the working folder, and come before any that `-I` names.
    let search = files.has_headers.then_some("-I.");
    let own =
        ["-include", PRELUDE, "-x", options.input_kind(), &files.main].into_iter().chain(search);
    let terminated = |argument: &str| [text::to_bytes(argument), vec![0]].concat();
    let mut arguments: Vec<_> = own.chain(extra.iter().copied()).map(terminated).collect();
    arguments.extend(options.clang_arguments().iter().map(|argument| terminated(argument)));
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr().cast()).collect();

    let mut state = State { files, log: Vec::new() };
    let host = Host { state: (&raw mut state).cast(), read: read_file, log: write_log };
    // SAFETY: the arguments, the host and the files' texts outlive the call.
    let module = unsafe { ferrule_clang(Context::raw(), pointers.as_ptr(), pointers.len(), &host) };

    log.push_str(&String::from_utf8_lossy(&state.log));
    if module.is_null() {
        log.extend(state.files.problems.iter().map(|problem| format!("note: {problem}\n")));
        return None;
    }
    // SAFETY: clang made the module in this context, and has given it up.
    Some(unsafe { Module::from_raw(module) })
}

unsafe extern "C" fn read_file(
    state: *mut c_void,
    path: *const u8,
    size: usize,
    contents: *mut Contents,
) -> bool {
    // SAFETY: the shim hands back `compile`'s state, a string and a place for the answer.
    let (state, path, contents) = unsafe {
        (&mut *state.cast::<State>(), std::slice::from_raw_parts(path, size), &mut *contents)
    };
    let Some(file) = state.files.read(Path::new(OsStr::from_bytes(path))) else { return false };
    let (text, size) = (file.text.as_ptr(), file.text.len() - 1);
    *contents = Contents { text, size, identity: file.identity };
    true
}

unsafe extern "C" fn write_log(state: *mut c_void, text: *const u8, size: usize) {
    // SAFETY: the shim hands back `compile`'s state.
    let log = unsafe { &mut (*state.cast::<State>()).log };
    let size = size.min(MAX_LOG_BYTES - log.len());
    if size > 0 {
        // SAFETY: `text` spans at least `size` bytes.
        log.extend_from_slice(unsafe { std::slice::from_raw_parts(text, size) });
    }
}
