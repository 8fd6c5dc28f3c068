//! The timeline that `FERRULE_TRACE` asks for, in the Trace Event format that Perfetto opens.
//!
//! Each event is one line, appended with one write. So any number of threads and processes share the
//! file, and a crash loses nothing. The format lets the array stay unclosed.

use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ferrule_binary::abi::LaunchHeader;
use ferrule_binary::code::{Target, Variant};
use nix::time::ClockId;
use nix::unistd::gettid;

use crate::cl::*;
use crate::device::Stream;
use crate::process::{self, KeptFile};
use crate::settings::settings;
use crate::sync::Mutex;

/// Holds `None` while the file cannot be opened.
static FILE: LazyLock<Option<Mutex<Option<KeptFile>>>> = LazyLock::new(|| {
    let path = settings().trace.as_ref()?;
    let file = open().inspect_err(|error| {
        process::complain(format_args!("cannot write {}: {error}", path.display()))
    });
    Some(Mutex::new(file.ok()))
});

fn open() -> io::Result<KeptFile> {
    let path = settings().trace.as_ref().ok_or(io::ErrorKind::NotFound)?;
    let mut file = File::options().append(true).create(true).open(path)?;
    if file.metadata()?.len() == 0 {
        file.write_all(b"[\n")?;
    }
    KeptFile::new(file)
}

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
        record(gettid().as_raw() as u32, self.category, self.name, (self.start, now()), "");
    }
}

/// On the clock that profiling uses.
fn now() -> u64 {
    ClockId::CLOCK_MONOTONIC_RAW.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

/// A number above every thread's.
fn row_of(stream: &dyn Stream) -> u32 {
    1 << 30 | (std::ptr::from_ref(stream).addr() >> 3) as u32 & ((1 << 30) - 1)
}

pub fn name_stream(stream: &dyn Stream, device: &str) {
    if is_on() {
        let name = Quoted(&format!("queue on {device}"));
        append(
            'M',
            row_of(stream),
            format_args!(r#""name":"thread_name","args":{{"name":{name}}}"#),
        );
    }
}

/// What the event of a kernel says besides its times.
pub struct TracedLaunch {
    kernel: String,
    header: LaunchHeader,
    /// Whether it has run optimised code, and quick code.
    tiers: [AtomicBool; 2],
}

impl TracedLaunch {
    pub(crate) fn new(kernel: &str, header: &LaunchHeader) -> Self {
        Self { kernel: kernel.into(), header: *header, tiers: Default::default() }
    }

    pub(crate) fn note_tier(&self, is_quick: bool) {
        self.tiers[usize::from(is_quick)].store(true, Relaxed);
    }

    fn args(&self) -> String {
        let tier = match self.tiers.each_ref().map(|it| it.load(Relaxed)) {
            [true, true] => "quick, then optimised",
            [false, true] => "quick",
            _ => "optimised",
        };
        let LaunchHeader { global_size, global_offset, enqueued_local_size, work_dim, .. } =
            &self.header;
        let used = ..*work_dim as usize;
        let (global, offset, local) =
            (&global_size[used], &global_offset[used], &enqueued_local_size[used]);
        format!(
            r#","args":{{"global":{global:?},"offset":{offset:?},"local":{local:?},"tier":"{tier}"}}"#
        )
    }
}

/// Records a finished command of the `cl_command_type` `kind`, in the row of its stream.
#[cold]
pub fn command(stream: &dyn Stream, kind: u32, launch: Option<&TracedLaunch>, times: (u64, u64)) {
    let (category, name) = match kind {
        CL_COMMAND_NDRANGE_KERNEL | CL_COMMAND_TASK | CL_COMMAND_NATIVE_KERNEL => {
            ("kernel", launch.map_or("(native kernel)", |it| &it.kernel))
        }
        CL_COMMAND_COMMAND_BUFFER_KHR => ("kernel", "(command buffer)"),
        CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT => ("transfer", "read buffer"),
        CL_COMMAND_WRITE_BUFFER | CL_COMMAND_WRITE_BUFFER_RECT => ("transfer", "write buffer"),
        CL_COMMAND_READ_IMAGE => ("transfer", "read image"),
        CL_COMMAND_WRITE_IMAGE => ("transfer", "write image"),
        CL_COMMAND_FILL_BUFFER
        | CL_COMMAND_FILL_IMAGE
        | CL_COMMAND_SVM_MEMFILL
        | CL_COMMAND_MEMFILL_INTEL => ("transfer", "fill"),
        CL_COMMAND_MAP_BUFFER | CL_COMMAND_MAP_IMAGE | CL_COMMAND_SVM_MAP => ("transfer", "map"),
        CL_COMMAND_UNMAP_MEM_OBJECT | CL_COMMAND_SVM_UNMAP => ("transfer", "unmap"),
        CL_COMMAND_MIGRATE_MEM_OBJECTS
        | CL_COMMAND_SVM_MIGRATE_MEM
        | CL_COMMAND_MIGRATEMEM_INTEL => ("transfer", "migrate"),
        CL_COMMAND_MARKER
        | CL_COMMAND_BARRIER
        | CL_COMMAND_SVM_FREE
        | CL_COMMAND_MEMADVISE_INTEL => return,
        _ => ("transfer", "copy"),
    };
    let args = launch.filter(|_| kind != CL_COMMAND_COMMAND_BUFFER_KHR).map(TracedLaunch::args);
    record(row_of(stream), category, name, times, &args.unwrap_or_default());
}

/// Records which variant of a kernel a launch gets, in the row of the calling thread. `folder` is the
/// program's in the dump.
pub fn variant(
    kernel: &str,
    target: &Target,
    variant: &Variant,
    folder: Option<&Path>,
    report: Option<&str>,
) {
    let (name, time) = (Quoted(kernel), now() as f64 / 1e3);
    let texts =
        [("program", folder.map(Path::to_string_lossy)), ("report", report.map(Into::into))];
    let more =
        texts.into_iter().filter_map(|(key, text)| Some(format!(r#","{key}":{}"#, Quoted(&text?))));
    let args =
        format!(r#"{{"device":"{target}","variant":"{variant}"{}}}"#, more.collect::<String>());
    append(
        'i',
        gettid().as_raw() as u32,
        format_args!(r#""cat":"variant","name":{name},"ts":{time:.3},"args":{args}"#),
    );
}

/// The times are in nanoseconds of the host's clock.
fn record(row: u32, category: &str, name: &str, (start, end): (u64, u64), args: &str) {
    let [start, duration] = [start, end.saturating_sub(start)].map(|nanos| nanos as f64 / 1e3);
    let name = Quoted(name);
    append(
        'X',
        row,
        format_args!(
            r#""cat":"{category}","name":{name},"ts":{start:.3},"dur":{duration:.3}{args}"#
        ),
    );
}

fn append(phase: char, row: u32, fields: fmt::Arguments) {
    let Some(file) = FILE.as_ref() else { return };
    let process = std::process::id();
    let line = format!("{{\"ph\":\"{phase}\",\"pid\":{process},\"tid\":{row},{fields}}},\n");
    let write = |file: &KeptFile| {
        // A full disk costs the trace, not the program.
        file.get().map(|mut file| _ = file.write_all(line.as_bytes()))
    };
    let mut file = file.lock();
    if file.as_ref().is_none_or(|file| write(file).is_err()) {
        // The old one goes first, or it would take a new one of the same number for itself.
        *file = None;
        *file = open().ok().inspect(|file| _ = write(file));
    }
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
