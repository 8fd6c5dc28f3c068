//! The timeline that `FERRULE_TRACE` asks for, in the Trace Event format that Perfetto opens.
//!
//! Each event is one line, appended with one write. So any number of threads and processes share the
//! file, and a crash loses nothing. The format lets the array stay unclosed.

use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::Write;

use std::sync::LazyLock;
use std::time::Duration;

use nix::time::ClockId;
use nix::unistd::gettid;

use crate::cl::*;
use crate::device::Stream;
use crate::settings::settings;

static FILE: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = settings().trace.as_ref()?;
    let open = || {
        let mut file = File::options().append(true).create(true).open(path)?;
        if file.metadata()?.len() == 0 {
            file.write_all(b"[\n")?;
        }
        std::io::Result::Ok(file)
    };
    open().inspect_err(|error| eprintln!("ferrule: cannot write {}: {error}", path.display())).ok()
});

#[inline]
pub fn is_on() -> bool {
    FILE.is_some()
}

/// Records the time until it is dropped, in the row of the calling thread.
pub struct Span<'a> {
    category: &'static str,
    name: &'a str,
    start: u64,
}

#[inline]
pub fn span<'a>(category: &'static str, name: &'a str) -> Option<Span<'a>> {
    is_on().then(|| Span { category, name, start: now() })
}

impl Drop for Span<'_> {
    #[cold]
    fn drop(&mut self) {
        record(gettid().as_raw() as u32, self.category, self.name, (self.start, now()));
    }
}

/// On the clock that profiling uses.
fn now() -> u64 {
    ClockId::CLOCK_MONOTONIC_RAW.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

/// Adds an event to a row. `time` is in nanoseconds of the host's clock.
pub fn record(row: u32, category: &str, name: &str, time: Range<u64>, detail: &str) {
    let [start, duration] =
        [time.start, time.end.saturating_sub(time.start)].map(|ns| ns as f64 / 1e3);
    let (name, detail) = (Quoted(name), Quoted(detail));
    let fields =
        format_args!(r#""cat":"{category}","name":{name},"ts":{start:.3},"dur":{duration:.3}"#);
    match detail.0 {
        "" => append('X', row, fields),
        _ => append('X', row, format_args!(r#"{fields},"args":{{"detail":{detail}}}"#)),
    }
}

fn append(phase: char, row: u32, fields: fmt::Arguments) {
    let Some(mut file) = FILE.as_ref() else { return };
    let process = std::process::id();
    let line = format!("{{\"ph\":\"{phase}\",\"pid\":{process},\"tid\":{row},{fields}}},\n");
    // A full disk costs the trace, not the program.
    _ = file.write_all(line.as_bytes());
}

/// A JSON string.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for letter in self.0.chars() {
            match letter {
                '"' | '\\' | '\0'..' ' => write!(f, "\\u{:04x}", u32::from(letter))?,
                _ => f.write_char(letter)?,
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_stays_one_string_on_one_line() {
        assert_eq!(Quoted("a\"b\\c\né").to_string(), r#""a\u0022b\u005cc\u000aé""#);
    }
}
