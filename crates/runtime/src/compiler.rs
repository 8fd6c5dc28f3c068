//! The way to `ferrulec`. Every request looks in the disk cache first, and only a miss starts a
//! process.

pub mod cache;
mod file;
mod process;

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ferrule_binary::code::Target;
use ferrule_binary::container::CompilerId;
use ferrule_binary::explain::PassInfo;
use ferrule_binary::include::Dependency;
use ferrule_binary::language::Language;
use ferrule_binary::protocol::{Build, Job, Refusal, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::cache::{Cache, Key};
use self::file::CompilerFile;
use self::process::Processes;
use crate::settings::settings;

pub struct Compiler {
    file: CompilerFile,
    cache: Option<Cache>,
    processes: Processes,
}

/// Why the compiler gave no result.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub reason: String,
    /// Whether the request is the cause, so that asking again is no use.
    pub is_permanent: bool,
}

impl Failure {
    fn transient(reason: String) -> Self {
        Self { reason, is_permanent: false }
    }
}

/// The compiler that lies beside this library.
pub fn compiler() -> &'static Compiler {
    static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
        let path = settings().compiler.clone().unwrap_or_else(file::beside_library);
        Compiler::new(path, Cache::configured())
    });
    &COMPILER
}

impl Compiler {
    pub fn new(path: PathBuf, cache: Option<Cache>) -> Self {
        Self { file: CompilerFile::new(path), cache, processes: Processes::default() }
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn id(&self) -> &CompilerId {
        // It matches neither a compiler nor the zeros in a binary that has no native part.
        self.file.id().unwrap_or(&[0xff; 32])
    }

    /// Runs the front end for a device that has `language`. A compiler that is missing or dies gives a
    /// failed build, with a log.
    pub fn build(&self, job: Job, language: &Language) -> Build {
        let _span = crate::trace::span("build", "front end");
        let key = self.key(&("build", &job, language));
        let is_current = |build: &Build| build.dependencies.iter().all(Dependency::is_current);
        if let Some(build) = self.fetch(&key).filter(is_current) {
            return build;
        }
        // A working folder that was deleted holds no headers, and neither does this.
        let folder = std::env::current_dir().unwrap_or_else(|_| "/dev/null".into());
        let request = Request::Build {
            job,
            language: Cow::Borrowed(language),
            folder: folder.as_os_str().as_bytes(),
        };
        let build: Build = (self.ask(&request))
            .unwrap_or_else(|failure| Build::refused(Refusal::Failed, &failure.reason));
        if build.module.is_ok() {
            self.store(&key, &build);
        }
        build
    }

    /// Ends the idle processes.
    pub fn unload(&self) {
        self.processes.end_idle_if(|_| true);
    }

    /// The passes that make code for `target`, or why the compiler did not answer.
    pub fn passes(&self, target: &Target) -> Result<Vec<PassInfo>, String> {
        self.ask(&Request::ListPasses(target.clone())).map_err(|failure| failure.reason)
    }

    pub(crate) fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Failure> {
        let reply = self.processes.exchange(&self.file, request)?;
        ferrule_binary::decode(&reply).ok_or_else(|| {
            let path = self.path().display();
            Failure::transient(format!("the compiler {path} gave an unreadable reply"))
        })
    }

    /// Names what this compiler makes of `subject`, if it is known which compiler this is.
    pub(crate) fn key(&self, subject: &impl Serialize) -> Option<Key> {
        Some(blake3::keyed_hash(self.file.id()?, &ferrule_binary::encode(subject)))
    }

    pub(crate) fn fetch<T: DeserializeOwned>(&self, key: &Option<Key>) -> Option<T> {
        ferrule_binary::decode(&self.cache.as_ref()?.read(key.as_ref()?)?)
    }

    pub(crate) fn store(&self, key: &Option<Key>, value: &impl Serialize) {
        if let (Some(cache), Some(key)) = (&self.cache, key) {
            cache.write(key, &ferrule_binary::encode(value));
        }
    }
}
