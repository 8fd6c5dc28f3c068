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

/// Parts of the names that [`DECLARATIONS`] has.
const UNDECLARED: &[&str] = &[
    "intel_sub_group_",
    "intel_convert_",
    "work_group_reduce_",
    "work_group_scan_",
    "work_group_copy_",
];

/// Parts of the names that extensions add, but that clang knows only from OpenCL C 2.0 on.
const TOO_NEW: &[&str] = &[
    "'atomic_",
    "'memory_",
    "'dot",
    "sub_group",
    "'work_group_",
    "'clock_read",
    "'bitfield_",
    "'bit_reverse",
    "'read_image",
    "'write_image",
    "'get_image_num_mip",
    "_depth_t'",
    "CLK_sRGB",
];

/// Arguments that a build gets only after it has failed with one of these words in an error. Parsing the
/// extra declarations would slow every program, and the other names are free in standard OpenCL C.
fn on_demand(options: &CompileOptions) -> Vec<(&'static [&'static str], Vec<String>)> {
    let mut remedies = vec![
        (UNDECLARED, vec!["-include".into(), DECLARATIONS.into()]),
        (&["undeclared identifier 'asm'"], vec!["-Dasm=__asm__".into()]),
    ];
    remedies.extend(options.extension_arguments().map(|arguments| (TOO_NEW, arguments)));
    remedies
}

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
    let mut untried = on_demand(options);
    loop {
        if let Some(module) = run(files, options, &extra, log) {
            return Some(module);
        }
        let errors = || log.lines().filter(|line| line.contains("error: "));
        let shows = |symptom: &&str| errors().any(|error| error.contains(symptom));
        let wanted = untried.iter().position(|(symptoms, _)| symptoms.iter().any(shows))?;
        extra.extend(untried.remove(wanted).1);
        log.clear();
    }
}

fn run(
    files: &mut Files,
    options: &CompileOptions,
    extra: &[String],
    log: &mut String,
) -> Option<Module> {
    // Embedded headers lie in the working folder, and come before any that `-I` names.
    let search = files.has_headers.then_some("-I.");
    let own =
        ["-include", PRELUDE, "-x", options.input_kind(), &files.main].into_iter().chain(search);
    let terminated = |argument: &str| [text::to_bytes(argument), vec![0]].concat();
    let mut arguments: Vec<_> = own.map(terminated).collect();
    arguments.extend(options.clang_arguments().iter().chain(extra).map(|it| terminated(it)));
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
