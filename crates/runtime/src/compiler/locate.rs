//! Finds `ferrulec`, and tells its builds apart without starting it.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ferrule_binary::container::CompilerId;
use ferrule_binary::protocol::BUILD;

const NAME: &str = "ferrulec";

/// Where the compiler is, or should be.
pub fn beside_library() -> PathBuf {
    let library = path_from_loader().or_else(path_from_kernel).unwrap_or_else(|| "/".into());
    let library = library.canonicalize().unwrap_or(library);
    let beside = library.with_file_name(NAME);
    // Cargo puts test executables one folder below the programs that it builds.
    match library.parent().filter(|folder| folder.ends_with("deps")) {
        Some(deps) => deps.with_file_name(NAME),
        None => beside,
    }
}

/// The loader's name for this library, unless it depends on a working folder that may have changed.
fn path_from_loader() -> Option<PathBuf> {
    // SAFETY: all zeros are a valid `Dl_info`, and the loader keeps the name that it puts there.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(beside_library as *const _, &mut info) != 0;
        (found && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(PathBuf::from(OsStr::from_bytes(name.to_bytes()))).filter(|path| path.is_absolute())
}

fn path_from_kernel() -> Option<PathBuf> {
    let address = beside_library as *const () as usize;
    let maps = fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let (start, end) = str::from_utf8(fields).ok()?.split(' ').next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}

/// An executable's first page holds the linker's hash of all of it, so a copy has the same identity
/// and any rebuild has another.
pub fn identify(compiler: &Path) -> CompilerId {
    let mut start = Vec::with_capacity(4096);
    // A compiler that cannot be read is reported when it fails to start.
    _ = File::open(compiler).and_then(|file| file.take(4096).read_to_end(&mut start));
    blake3::Hasher::new().update(BUILD.as_bytes()).update(&start).finalize().into()
}
