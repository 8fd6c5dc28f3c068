//! The files that one compilation sees: its source, embedded headers, and headers on disk.

use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use ferrule_binary::include::{self, Dependency, Header};
use ferrule_binary::text::to_bytes;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The name in diagnostics of a source that is no file.
pub const SOURCE: &str = "<source>";
/// The header that precedes every source.
pub const PRELUDE: &str = "/<opencl-c-base.h>";
/// The built-ins that clang does not know.
pub const DECLARATIONS: &str = "/<declarations.h>";

const DECLARATIONS_TEXT: &str = include_str!("../../builtins/declarations.h");
/// Clang's header ends by disabling all extensions, of which `half` needs its pragma. And its `NAN` is
/// no constant expression; this one has the same bits.
const PRELUDE_TEXT: &str = concat!(
    include_str!(concat!(env!("CLANG_INCLUDE_DIR"), "/opencl-c-base.h")),
    "\n#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n",
    "#ifdef __FERRULE_C_VERSION\n#undef __OPENCL_C_VERSION__\n",
    "#define __OPENCL_C_VERSION__ __FERRULE_C_VERSION\n#endif\n",
    "#undef NAN\n#define NAN (__builtin_nanf(\"0x3fffff\"))\n"
);

pub struct File {
    /// Ends with an added NUL, as clang's lexer needs.
    pub text: Vec<u8>,
    /// The same for all paths to one file, which `#pragma once` relies on.
    pub identity: u64,
}

impl File {
    fn new(text: &[u8], canonical: &Path) -> Self {
        // Sources are often several files joined, each with its own byte order mark.
        let mut joined = Vec::with_capacity(text.len() + 1);
        for chunk in text.utf8_chunks() {
            chunk.valid().split('\u{feff}').for_each(|part| joined.extend(part.as_bytes()));
            joined.extend(chunk.invalid());
        }
        joined.push(0);
        Self { text: joined, identity: FxBuildHasher.hash_one(canonical) }
    }
}

pub struct Files {
    /// The name of the source.
    pub main: String,
    pub has_headers: bool,
    folder: PathBuf,
    embedded: FxHashMap<PathBuf, File>,
    /// Each file is read once, so that the result matches the recorded hash.
    on_disk: FxHashMap<PathBuf, Option<File>>,
    /// Each place on disk where a header was sought.
    pub dependencies: Vec<Dependency>,
    /// Why headers that exist could not be used.
    pub problems: Vec<String>,
}

impl Files {
    /// Relative paths start at `folder`. The first of several `headers` with one name counts.
    pub fn new(main: &str, source: &[u8], headers: &[Header], folder: &Path) -> Self {
        let has_headers = !headers.is_empty();
        let own = [
            (main, source),
            (PRELUDE, PRELUDE_TEXT.as_bytes()),
            (DECLARATIONS, DECLARATIONS_TEXT.as_bytes()),
        ];
        let headers = headers.iter().rev().map(|header| (header.name.as_str(), &header.text[..]));
        let embedded = headers.chain(own);
        let embedded = embedded
            .map(|(name, text)| (simplify(OsStr::from_bytes(&to_bytes(name)).as_ref()), text))
            .map(|(name, text)| (name.clone(), File::new(text, &name)))
            .collect();
        let (on_disk, dependencies, problems) = Default::default();
        let (main, folder) = (main.into(), folder.into());
        Self { main, has_headers, folder, embedded, on_disk, dependencies, problems }
    }

    pub(super) fn read(&mut self, path: &Path) -> Option<&File> {
        let simple = simplify(path);
        if self.embedded.contains_key(&simple) {
            return self.embedded.get(&simple);
        }
        if !self.on_disk.contains_key(path) {
            let file = self.read_from_disk(path);
            self.on_disk.insert(path.into(), file);
        }
        self.on_disk[path].as_ref()
    }

    fn read_from_disk(&mut self, path: &Path) -> Option<File> {
        let full = self.folder.join(path);
        let text = include::read(&full).unwrap_or_else(|error| {
            self.problems.push(format!("cannot use '{}': {error}", path.display()));
            None
        });
        self.dependencies.push(Dependency::new(path.as_os_str().as_bytes(), text.as_deref()));
        Some(File::new(&text?, &full.canonicalize().unwrap_or(full)))
    }
}

/// Drops `.` and resolves `..` by spelling alone, which is right for files that are not on disk.
fn simplify(path: &Path) -> PathBuf {
    let mut simple = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if simple.file_name().is_some() => _ = simple.pop(),
            other => simple.push(other),
        }
    }
    simple
}
