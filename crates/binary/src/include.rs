//! Headers that a source includes, and how to tell later whether they have changed.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The most bytes in a source, a header or a SPIR-V module.
pub const MAX_SOURCE_BYTES: u64 = 256 << 20;

/// A header passed to `clCompileProgram`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Header {
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub text: Vec<u8>,
}

/// A path at which a build sought a header, and what it found. A header that appears earlier in
/// the search path changes a build just as an edited one does.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Dependency {
    #[serde(with = "serde_bytes")]
    path: Vec<u8>,
    hash: Option<[u8; 32]>,
}

impl Dependency {
    pub fn new(path: &[u8], text: Option<&[u8]>) -> Self {
        Self { path: path.to_vec(), hash: text.map(|text| blake3::hash(text).into()) }
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    /// Whether a build in the present working folder would find the same.
    pub fn is_current(&self) -> bool {
        let text = read(self.path()).unwrap_or(None);
        *self == Self::new(&self.path, text.as_deref())
    }
}

/// Reads a header; `None` if there is no file. Pipes and devices, which may never end, are refused.
pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
        Ok(found) if found.is_dir() => Ok(None),
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(found) if found.len() > MAX_SOURCE_BYTES => {
            Err(io::Error::other(format!("it is larger than {} MiB", MAX_SOURCE_BYTES >> 20)))
        }
        Ok(_) => fs::read(path).map(Some),
    }
}
