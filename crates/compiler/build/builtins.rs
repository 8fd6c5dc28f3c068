//! Compiles the `.cl` and `.ll` files under `builtins/` into the archive that `src/library/archive.rs` embeds.
//!
//! `builtins.ll` holds the name and then the IR text of each symbol, in order of name.
//! `builtins.index` holds, as little-endian `u32`s, the offset at which each of these starts, and
//! the total size last.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock};
use std::{env, fs, thread};

use crate::symbols;
use crate::toolchain::{Toolchain, out_dir, run};

const ROOT: &str = "builtins";

const FLAGS: &[&str] = &[
    // The same IR as spir64, but it keeps the scopes of atomics and prefers whole-byte integers.
    "--target=spirv64",
    "-cl-std=CL3.0",
    "-cl-no-stdinc",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-O2",
    "-ffp-contract=off",
    "-fno-builtin",
    "-fno-slp-vectorize",
    "-fno-strict-aliasing",
    "-fno-vectorize",
    "-Wall",
    "-Wno-unused-function",
    "-Werror",
];

/// Clang's faster built-in tables hide all overloads of a name once a file defines one of them, so
/// the library sees the whole header.
const DECLARATIONS: &str = "#include <opencl-c.h>\n";

pub fn build(toolchain: &Toolchain) {
    println!("cargo:rerun-if-changed={ROOT}");
    let version = run(toolchain.tool("clang").arg("--version"));
    let compiler =
        Compiler { toolchain, version, cache: out_dir().join(ROOT), header: OnceLock::new() };
    fs::create_dir_all(&compiler.cache).expect("the output folder is writable");

    let mut sources = Vec::new();
    find_sources(Path::new(ROOT), &mut sources);
    sources.sort();
    let waiting = Mutex::new(sources.iter());
    let compiled = Mutex::new(BTreeMap::new());
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
    thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                while let Some(source) = { waiting.lock().unwrap().next() } {
                    let symbols = compiler.symbols_of(source);
                    compiled.lock().unwrap().insert(source.as_path(), symbols);
                }
            });
        }
    });
    write_archive(&compiled.into_inner().unwrap(), &out_dir());
}

struct Compiler<'a> {
    toolchain: &'a Toolchain,
    version: String,
    cache: PathBuf,
    header: OnceLock<PathBuf>,
}

impl Compiler<'_> {
    /// The name and the text of each symbol in `source`, each ended by a NUL.
    fn symbols_of(&self, source: &Path) -> String {
        let unit = source.strip_prefix(ROOT).unwrap().with_extension("");
        let unit = unit.to_string_lossy().replace('/', ".");
        let key = format!("{:016x}", self.fingerprint(source));
        let entry = self.cache.join(format!("{unit}.symbols"));
        let cached = fs::read_to_string(&entry).unwrap_or_default();
        if let Some(symbols) = cached.strip_suffix(&key) {
            return symbols.to_owned();
        }

        let symbols: String = symbols::split(&self.ir_of(source), &unit)
            .iter()
            .map(|(name, text)| format!("{name}\0{text}\0"))
            .collect();
        fs::write(entry, format!("{symbols}{key}")).expect("the output folder is writable");
        symbols
    }

    fn ir_of(&self, source: &Path) -> String {
        if source.extension().is_some_and(|extension| extension == "ll") {
            return fs::read_to_string(source).expect("the library's sources are readable");
        }
        let mut command = self.command();
        command.arg("-include-pch").arg(self.header.get_or_init(|| self.precompile_header()));
        run(command.args(["-I", ROOT, "-S", "-emit-llvm", "-o", "-"]).arg(source))
    }

    fn precompile_header(&self) -> PathBuf {
        let source = self.cache.join("opencl.h");
        let header = source.with_extension("pch");
        fs::write(&source, DECLARATIONS).expect("the output folder is writable");
        run(self.command().args(["-x", "cl-header"]).arg(source).arg("-o").arg(&header));
        header
    }

    fn command(&self) -> Command {
        let mut command = self.toolchain.tool("clang");
        command.args(FLAGS);
        command
    }

    /// A hash of everything that decides what `source` compiles to.
    fn fingerprint(&self, source: &Path) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.version, FLAGS, include_str!("symbols.rs")).hash(&mut hasher);
        let mut seen = BTreeSet::new();
        let mut pending = vec![source.to_owned()];
        while let Some(path) = pending.pop() {
            // A missing header is for clang to report.
            let Ok(path) = path.canonicalize() else { continue };
            if seen.insert(path.clone()) {
                let text = fs::read_to_string(&path).unwrap_or_default();
                text.hash(&mut hasher);
                for line in text.lines().filter(|line| line.starts_with("#include")) {
                    let name = line.split('"').nth(1).unwrap_or_default();
                    pending.extend([path.with_file_name(name), Path::new(ROOT).join(name)]);
                }
            }
        }
        hasher.finish()
    }
}

fn find_sources(folder: &Path, sources: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).expect("the library's sources are readable") {
        let path = entry.expect("the library's sources are readable").path();
        if path.is_dir() {
            find_sources(&path, sources);
        } else if path.extension().is_some_and(|kind| kind == "cl" || kind == "ll") {
            sources.push(path);
        }
    }
}

fn write_archive(compiled: &BTreeMap<&Path, String>, out_dir: &Path) {
    let is_declaration = |text: &str| text.starts_with("declare");
    let mut archive = BTreeMap::new();
    for (source, symbols) in compiled {
        let mut fields = symbols.split_terminator('\0');
        while let (Some(name), Some(text)) = (fields.next(), fields.next()) {
            let known = archive.entry(name).or_insert("declare");
            if is_declaration(known) {
                *known = text;
            } else {
                assert!(is_declaration(text), "{} defines {name} again", source.display());
            }
        }
    }

    let mut text = String::new();
    let mut index = 0u32.to_le_bytes().to_vec();
    for field in archive.into_iter().flat_map(|(name, text)| [name, text]) {
        text.push_str(field);
        index.extend((text.len() as u32).to_le_bytes());
    }
    fs::write(out_dir.join("builtins.ll"), text).expect("the output folder is writable");
    fs::write(out_dir.join("builtins.index"), index).expect("the output folder is writable");
}
