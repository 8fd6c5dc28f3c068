//! NVIDIA's PTX assembler, which comes with the GPU's driver and needs no libcuda.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use libloading::Library;

const LIBRARY: &str = "libnvidia-ptxjitcompiler.so.1";

type Handle = *mut c_void;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type Get = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

/// The `nvPTXCompiler` API.
struct Api {
    create: unsafe extern "C" fn(*mut Handle, usize, *const c_char) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, *const *const c_char) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    program: (GetSize, Get),
    errors: (GetSize, Get),
}

fn load() -> Result<Api, libloading::Error> {
    // SAFETY: the types are those of NVIDIA's documentation, and the library stays loaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new(LIBRARY)?));
        Ok(Api {
            create: *library.get(b"nvPTXCompilerCreate")?,
            compile: *library.get(b"nvPTXCompilerCompile")?,
            destroy: *library.get(b"nvPTXCompilerDestroy")?,
            program: (
                *library.get(b"nvPTXCompilerGetCompiledProgramSize")?,
                *library.get(b"nvPTXCompilerGetCompiledProgram")?,
            ),
            errors: (
                *library.get(b"nvPTXCompilerGetErrorLogSize")?,
                *library.get(b"nvPTXCompilerGetErrorLog")?,
            ),
        })
    }
}

static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(load);

/// Loads the assembler on another thread, while this one makes its first input.
pub fn load_meanwhile() {
    if LazyLock::get(&API).is_none() {
        // Without that thread, `assemble` loads it.
        _ = std::thread::Builder::new().spawn(|| _ = LazyLock::force(&API));
    }
}

/// Makes a cubin for the architecture that the text names.
pub fn assemble(ptx: &str) -> Result<Vec<u8>> {
    let api = API.as_ref().map_err(|error| {
        anyhow!("NVIDIA's assembler, which comes with the GPU's driver, is missing: {error}")
    })?;
    let name = ptx.lines().find_map(|line| line.strip_prefix(".target ")).unwrap_or_default();
    let (source, target) = (CString::new(ptx)?, CString::new(format!("--gpu-name={name}"))?);
    let mut handle = null_mut();
    // SAFETY: the strings outlive the handle, and each result gets the room that was asked for.
    unsafe {
        let status = (api.create)(&mut handle, ptx.len(), source.as_ptr());
        ensure!(status == 0, "NVIDIA's assembler did not start (status {status})");
        let status = (api.compile)(handle, 1, &target.as_ptr());
        let (get_size, get) = if status == 0 { api.program } else { api.errors };
        let mut size = 0;
        get_size(handle, &mut size);
        // The size of a log leaves out its closing zero.
        let mut bytes = vec![0; size + 1];
        get(handle, bytes.as_mut_ptr());
        (api.destroy)(&mut handle);
        let log = || CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy();
        ensure!(status == 0, "NVIDIA's assembler failed (status {status}): {}", log().trim());
        Ok(bytes)
    }
}
