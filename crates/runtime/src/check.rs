//! What a checked process says, and what it counts for `ferrule run --check`.

pub mod allocations;
pub mod handles;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::MmapRaw;

use crate::Error;
use crate::process::{PerProcess, complain};
use crate::settings::settings;
use crate::sync::Mutex;

/// A program that is refused in a loop may give another reason each time.
const MAX_REFUSALS: usize = 100;

/// The 64-bit words of the file `FERRULE_CHECK_COUNTS`, which all processes of a run share.
#[derive(Clone, Copy)]
pub enum Count {
    Launches,
    Faults,
    /// Things that could not be checked.
    Gaps,
}

impl Count {
    pub const FILE_BYTES: usize = 3 * size_of::<u64>();

    pub fn add_one(self) {
        if let Some(counts) = &*COUNTS {
            // SAFETY: the mapping has the word, and all who share it use atomics.
            let word = unsafe {
                AtomicU64::from_ptr(counts.as_mut_ptr().cast::<u64>().add(self as usize))
            };
            word.fetch_add(1, Relaxed);
        }
    }

    pub fn read(self, file: &[u8]) -> u64 {
        file.as_chunks().0.get(self as usize).map_or(0, |&word| u64::from_ne_bytes(word))
    }
}

/// A mapping outlasts a change of user and the closing of descriptors.
static COUNTS: LazyLock<Option<MmapRaw>> = LazyLock::new(|| {
    let path = settings().check_counts.as_ref()?;
    let map = || {
        let counts = MmapRaw::map_raw(&File::options().read(true).write(true).open(path)?)?;
        (counts.len() == Count::FILE_BYTES)
            .then_some(counts)
            .ok_or(io::Error::from(io::ErrorKind::InvalidData))
    };
    map()
        .inspect_err(|error| complain(format_args!("cannot write {}: {error}", path.display())))
        .ok()
});

#[inline]
pub fn is_on() -> bool {
    settings().check.is_some()
}

/// To be called when the driver is loaded.
pub fn start() {
    LazyLock::force(&COUNTS);
}

/// Whether the process has not met this text before.
fn is_new(key: String) -> bool {
    static SAID: PerProcess<Mutex<BTreeSet<String>>> = PerProcess::new();
    SAID.get(Mutex::default).lock().insert(key)
}

/// Reports a fault once for each `key`, though a million work-items may repeat it.
pub fn fault(key: String, text: impl FnOnce() -> String) {
    if !is_new(key) {
        return;
    }
    Count::Faults.add_one();
    let text = text();
    complain(format_args!("{text}"));
    let open = |path| File::options().append(true).create(true).open(path);
    // A fault that cannot be recorded has still been shown and counted.
    _ = settings()
        .check
        .as_ref()
        .map(|path| open(path)?.write_all(format!("ferrule: {text}\n").as_bytes()));
}

/// Says once that something could not be checked.
pub fn gap(text: String) {
    if is_new(text.clone()) {
        Count::Gaps.add_one();
        complain(format_args!("not checked: {text}"));
    }
}

/// Gives the reason for an error code. That is no fault, since programs also ask in order to find out.
pub fn refusal(function: &str, error: &Error) {
    static SHOWN: AtomicU64 = AtomicU64::new(0);
    let text = format!("{function} is refused: {error}");
    if SHOWN.load(Relaxed) < MAX_REFUSALS as u64 && is_new(text.clone()) {
        SHOWN.fetch_add(1, Relaxed);
        complain(format_args!("{text}"));
    }
}
