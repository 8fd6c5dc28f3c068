//! Tests of the built programs, as a user meets them.

mod again;
mod check;
mod command;
mod debugging;
mod library;
mod passes;
mod registration;
mod settings;

use std::path::{Path, PathBuf};

/// A file that `cargo build --release` leaves beside the `ferrule` command.
fn built(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_ferrule")).with_file_name(name);
    assert!(path.is_file(), "{} is missing: run `cargo xtask test`", path.display());
    path
}
