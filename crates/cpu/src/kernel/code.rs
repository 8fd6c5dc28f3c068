//! Puts a kernel's machine code into executable memory.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ferrule_binary::code::cpu::{CpuCode, GroupFn, PRINT_FUNCTION, Symbols};
use ferrule_binary::code::{Body, Code};
use ferrule_runtime::executable::Executable;
use ferrule_runtime::process::memory_file;
use ferrule_runtime::settings::settings;
use ferrule_runtime::{Result, bail, error};
use memmap2::MmapMut;

use super::debugger::Registered;
use super::selector::Selector;

pub struct LoadedCode {
    /// Is dropped while the code is still there.
    _symbols: Registered,
    /// No longer writable.
    memory: MmapMut,
    /// Without its image and its alternative.
    pub description: CpuCode,
    /// The bits of an `f32`; zero until it has been measured.
    nanos_per_item: AtomicU32,
    pub program: Arc<Executable>,
    /// Its index in the program.
    pub kernel: usize,
    pub prints: bool,
    pub alternative: Option<(Box<LoadedCode>, Selector)>,
}

impl LoadedCode {
    pub fn new(code: Code, program: &Arc<Executable>, kernel: usize) -> Result<Self> {
        let Body::Cpu(description) = code.body else {
            bail!(CL_INVALID_BINARY, "the code is not for the CPU")
        };
        Self::load(*description, program, kernel)
    }

    fn load(mut description: CpuCode, program: &Arc<Executable>, kernel: usize) -> Result<Self> {
        let name = &program.module().kernels[kernel].name;
        let alternative = description
            .alternative
            .take()
            .map(|alternative| Self::load(*alternative, program, kernel))
            .transpose()?;
        let no_memory = |cause| {
            error!(CL_OUT_OF_HOST_MEMORY, "no executable memory for kernel '{name}': {cause}")
        };
        let mut memory = MmapMut::map_anon(description.image.len()).map_err(no_memory)?;
        memory.copy_from_slice(&std::mem::take(&mut description.image));

        let base = memory.as_ptr() as u64;
        description.relocations.iter().try_for_each(|&offset| add(&mut memory, offset, base))?;
        let Symbols { mut object, addresses } = std::mem::take(&mut description.symbols);
        addresses.into_iter().try_for_each(|offset| add(&mut object, offset, base))?;
        for (offset, function) in &description.imports {
            let address = super::imports::address(function);
            add(
                &mut memory,
                *offset,
                address.ok_or_else(|| {
                    error!(CL_OUT_OF_RESOURCES, "kernel '{name}' needs {function}")
                })?,
            )?;
        }
        if settings().perf_map {
            name_for_perf(base, memory.len(), name);
        }
        make_executable(&mut memory).map_err(no_memory)?;
        crate::arch::publish_code(&memory);
        let prints = description.imports.iter().any(|import| import.1 == PRINT_FUNCTION);
        Ok(Self {
            _symbols: Registered::new(object),
            memory,
            program: program.clone(),
            kernel,
            prints,
            description,
            nanos_per_item: AtomicU32::new(0),
            alternative: alternative
                .map(|alternative| (Box::new(alternative), Selector::default())),
        })
    }

    /// [`CpuCode::step_columns`], of this code or of its alternative, whichever is greater.
    pub fn step_columns(&self) -> u32 {
        let alternative =
            self.alternative.as_ref().map_or(1, |(alternative, _)| alternative.step_columns());
        self.description.step_columns.max(alternative)
    }

    pub fn entry(&self) -> GroupFn {
        // SAFETY: the compiler put a function of this type at `entry`.
        unsafe { std::mem::transmute(self.memory.as_ptr().add(self.description.entry as usize)) }
    }

    pub fn nanos_per_item(&self) -> Option<f32> {
        Some(f32::from_bits(self.nanos_per_item.load(Relaxed))).filter(|&nanos| nanos > 0.0)
    }

    pub fn set_nanos_per_item(&self, nanos: f32) {
        self.nanos_per_item.store(nanos.to_bits(), Relaxed);
    }
}

/// Adds an address to the word at `offset`.
fn add(bytes: &mut [u8], offset: u32, address: u64) -> Result<()> {
    let word = bytes.get_mut(offset as usize..).and_then(|rest| rest.first_chunk_mut::<8>());
    let word =
        word.ok_or_else(|| error!(CL_INVALID_BINARY, "a relocation lies outside the code"))?;
    *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
    Ok(())
}

/// A process may be forbidden to run what it could once write, as under systemd's
/// `MemoryDenyWriteExecute`. It may still map a file's content in the same place.
fn make_executable(memory: &mut MmapMut) -> io::Result<()> {
    let (start, access) = (memory.as_mut_ptr().cast(), libc::PROT_READ | libc::PROT_EXEC);
    // SAFETY: the pages are those of `memory`, which is not written again.
    if unsafe { libc::mprotect(start, memory.len(), access) } == 0 {
        return Ok(());
    }
    let (file, flags) =
        (memory_file(c"ferrule-kernel", memory)?, libc::MAP_PRIVATE | libc::MAP_FIXED);
    // SAFETY: likewise, and the file has the same content.
    match unsafe { libc::mmap(start, memory.len(), access, flags, file.as_raw_fd(), 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// `perf` looks for the names of generated code in this file, and nowhere else.
fn name_for_perf(address: u64, size: usize, name: &str) {
    use std::os::unix::fs::OpenOptionsExt;
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = std::fs::File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(&path);
    let line = format!("{address:x} {size:x} {}\n", name.escape_debug());
    if let Err(cause) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        tracing::warn!("cannot write {path}: {cause}");
    }
}
