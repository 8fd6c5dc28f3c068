//! The compiler's file: where it is, which build it is, and how to run that build after an upgrade.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use ferrule_binary::container::CompilerId;
use ferrule_binary::protocol::BUILD;
use memmap2::{MmapOptions, MmapRaw};

use crate::process::{memory_file, past_standard_streams};

const NAME: &str = "ferrulec";
const PAGE: usize = 4096;

/// Where the compiler is, or should be.
pub fn beside_library() -> PathBuf {
    let library = crate::library::path();
    let beside = library.with_file_name(NAME);
    // Cargo puts test executables one folder below the programs that it builds.
    match library.parent().filter(|folder| folder.ends_with("deps")) {
        Some(deps) => deps.with_file_name(NAME),
        None => beside,
    }
}

pub struct CompilerFile {
    pub path: PathBuf,
    /// The file that was first found at `path`.
    original: OnceLock<Original>,
}

struct Original {
    id: CompilerId,
    size: usize,
    /// Keeps the content when the file is removed or replaced. A descriptor would not do, since the
    /// application could close it.
    first_page: MmapRaw,
}

impl CompilerFile {
    pub fn new(path: PathBuf) -> Self {
        let compiler_file = Self { path, original: OnceLock::new() };
        // A compiler that cannot be read is reported when it fails to start.
        _ = compiler_file.original();
        compiler_file
    }

    /// `None` for as long as the file cannot be read.
    pub fn id(&self) -> Option<&CompilerId> {
        self.original().ok().map(|original| &original.id)
    }

    fn original(&self) -> io::Result<&Original> {
        if let Some(original) = self.original.get() {
            return Ok(original);
        }
        let file = File::open(&self.path)?;
        let (id, size) = (identify(&file)?, file.metadata()?.len() as usize);
        let first_page = MmapOptions::new().len(PAGE).map_raw_read_only(&file)?;
        Ok(self.original.get_or_init(|| Original { id, size, first_page }))
    }

    /// A command that runs the original build, and a descriptor that it needs until it has started.
    pub fn command(&self) -> io::Result<(Command, Option<OwnedFd>)> {
        let original = match self.original() {
            // A file may be executable without being readable.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            original => Some(original?),
        };
        let is_in_place = |id| File::open(&self.path).and_then(identify).is_ok_and(|now| now == id);
        let Some(original) = original.filter(|original| !is_in_place(original.id)) else {
            return Ok((Command::new(&self.path), None));
        };
        let copy = past_standard_streams(original.copy()?.into())?;
        Ok((Command::new(format!("/proc/self/fd/{}", copy.as_raw_fd())), Some(copy)))
    }
}

impl Original {
    fn copy(&self) -> io::Result<File> {
        // SAFETY: with an old size of 0, a shared mapping stays and its file is mapped once more.
        let whole = unsafe {
            libc::mremap(self.first_page.as_mut_ptr().cast(), 0, self.size, libc::MREMAP_MAYMOVE)
        };
        if whole == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the mapping has this size and is ours. Only the kernel reads it, so a file that
        // was cut short gives an error and no signal.
        unsafe {
            let copy =
                memory_file(c"ferrulec", std::slice::from_raw_parts(whole.cast(), self.size));
            libc::munmap(whole, self.size);
            copy
        }
    }
}

/// An executable's first page holds the linker's hash of all of it, so a copy has the same identity
/// and any rebuild has another.
fn identify(compiler: impl Read) -> io::Result<CompilerId> {
    let mut start = Vec::with_capacity(PAGE);
    compiler.take(PAGE as u64).read_to_end(&mut start)?;
    Ok(blake3::Hasher::new().update(BUILD.as_bytes()).update(&start).finalize().into())
}
