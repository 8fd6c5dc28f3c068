//! The way to `ferrulec`. Every request looks in the disk cache first, and only a miss starts a
//! process.

pub mod cache;
mod locate;
mod process;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ferrule_binary::container::CompilerId;
use ferrule_binary::include::Dependency;
use ferrule_binary::protocol::{Build, Job, Refusal, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::cache::{Cache, Key};
use self::process::Processes;
use crate::settings::settings;

pub struct Compiler {
    path: PathBuf,
    id: CompilerId,
    cache: Option<Cache>,
    processes: Processes,
}

/// The compiler that lies beside this library.
pub fn compiler() -> &'static Compiler {
    static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
        let path = settings().compiler.clone().unwrap_or_else(locate::beside_library);
        Compiler::new(path, Cache::configured())
    });
    &COMPILER
}

impl Compiler {
    pub fn new(path: PathBuf, cache: Option<Cache>) -> Self {
        Self { id: locate::identify(&path), path, cache, processes: Processes::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn id(&self) -> &CompilerId {
        &self.id
    }

    /// Runs the front end. A compiler that is missing or dies gives a failed build, with a log.
    pub fn build(&self, job: Job) -> Build {
        let _span = crate::trace::span("build", "front end");
        let key = self.key(&("build", &job));
        let is_current = |build: &Build| build.dependencies.iter().all(Dependency::is_current);
        if let Some(build) = self.fetch(&key).filter(is_current) {
            return build;
        }
        // A working folder that was deleted holds no headers, and neither does this.
        let folder = std::env::current_dir().unwrap_or_else(|_| "/dev/null".into());
        let request = Request::Build { job, folder: folder.as_os_str().as_bytes() };
        let build: Build =
            (self.ask(&request)).unwrap_or_else(|reason| Build::refused(Refusal::Failed, &reason));
        if build.module.is_ok() {
            self.store(&key, &build);
        }
        build
    }

    /// Ends the idle processes.
    pub fn unload(&self) {
        self.processes.end_idle();
    }

    /// An error says why there is no answer.
    pub(crate) fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T, String> {
        let reply = self.processes.exchange(&self.path, request)?;
        ferrule_binary::decode(&reply)
            .ok_or_else(|| format!("the compiler {} gave an unreadable reply", self.path.display()))
    }

    /// Names what this compiler makes of `subject`.
    pub(crate) fn key(&self, subject: &impl Serialize) -> Key {
        blake3::keyed_hash(&self.id, &ferrule_binary::encode(subject))
    }

    pub(crate) fn fetch<T: DeserializeOwned>(&self, key: &Key) -> Option<T> {
        ferrule_binary::decode(&self.cache.as_ref()?.read(key)?)
    }

    pub(crate) fn store(&self, key: &Key, value: &impl Serialize) {
        if let Some(cache) = &self.cache {
            cache.write(key, &ferrule_binary::encode(value));
        }
    }
}
