//! A folder for temporary files, also where `TMPDIR` is read-only or missing.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Calls `make` with each likely folder until it succeeds.
pub fn in_scratch_folder<T>(make: impl Fn(&Path) -> io::Result<T>) -> Result<T> {
    let attempt = |folder: &Path| make(&std::path::absolute(folder)?);
    let [runtime, home] =
        ["XDG_RUNTIME_DIR", "HOME"].map(|name| std::env::var_os(name).map(PathBuf::from));
    let common = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    let mut others = runtime.into_iter().chain(common).chain(home.map(|home| home.join(".cache")));
    let first = std::env::temp_dir();
    attempt(&first)
        .or_else(|error| others.find_map(|folder| attempt(&folder).ok()).ok_or(error))
        .with_context(|| format!("cannot write in {}", first.display()))
}
