//! Finds the driver's files, which lie beside this executable however it was installed.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

fn beside(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find this executable")?.with_file_name(name);
    ensure!(path.is_file(), "{} is missing", path.display());
    Ok(path)
}

pub fn library() -> Result<PathBuf> {
    beside("libferrule.so")
}
