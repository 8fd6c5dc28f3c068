//! The `FERRULE_*` environment variables. They are read once, on first use.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

#[derive(Debug)]
pub struct Settings {
    /// `FERRULE_LOG`: the most detailed level that is written to standard error.
    pub log: Option<tracing::Level>,
    /// `FERRULE_CPU_THREADS`: the most threads that the CPU device uses.
    pub cpu_threads: Option<u32>,
    /// `FERRULE_TRACE`: the file that receives a timeline.
    pub trace: Option<PathBuf>,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
        log: parsed("FERRULE_LOG"),
        cpu_threads: parsed("FERRULE_CPU_THREADS").filter(|&threads| threads > 0),
        trace: variable("FERRULE_TRACE").map(PathBuf::from),
    });
    &SETTINGS
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn parsed<T: FromStr>(name: &str) -> Option<T> {
    let text = variable(name)?;
    let value = text.to_str().and_then(|text| text.trim().parse().ok());
    if value.is_none() {
        eprintln!("ferrule: ignoring {name}={}, which is not a valid value", text.display());
    }
    value
}
