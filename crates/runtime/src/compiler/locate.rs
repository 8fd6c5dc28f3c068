//! Finds `ferrulec`, and tells its builds apart without starting it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ferrule_binary::container::CompilerId;
use ferrule_binary::protocol::BUILD;

const NAME: &str = "ferrulec";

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

/// An executable's first page holds the linker's hash of all of it, so a copy has the same identity
/// and any rebuild has another.
pub fn identify(compiler: &Path) -> CompilerId {
    let mut start = Vec::with_capacity(4096);
    // A compiler that cannot be read is reported when it fails to start.
    _ = File::open(compiler).and_then(|file| file.take(4096).read_to_end(&mut start));
    blake3::Hasher::new().update(BUILD.as_bytes()).update(&start).finalize().into()
}
