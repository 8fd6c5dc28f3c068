//! Finds the driver, which lies beside this executable however it was installed.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub fn library() -> Result<PathBuf> {
    let executable = std::env::current_exe().context("cannot find this executable")?;
    let path = executable.with_file_name("libferrule.so");
    ensure!(path.is_file(), "{} is missing", path.display());
    Ok(path)
}
