//! The file of `ferrule run --trace`, in the Trace Event format that Perfetto opens.
//!
//! It is a JSON array. Every traced process appends one line for each event, ending in a comma, and
//! the array is closed when the program has ended. A pipe or a device cannot be read back, so it
//! gets a copy of a temporary file at the end.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ferrule_client::in_scratch_folder;
use tempfile::NamedTempFile;

use crate::summary::Summary;

const OPENING: &[u8] = b"[\n";
const FIRST_EVENT: &[u8] = b"[\n{\"ph\":";

pub struct Trace {
    /// Absolute, since the program may change its working folder.
    path: PathBuf,
    /// As it was given.
    name: String,
    is_new: bool,
    /// The temporary file, and the pipe or device.
    spool: Option<(NamedTempFile, File)>,
}

impl Trace {
    /// Replaces an earlier trace, but no other file: that is most likely the program, whose name
    /// has been taken for the option's value.
    pub fn open(path: &Path) -> Result<Self> {
        let (name, found) = (path.display().to_string(), fs::metadata(path).ok());
        let open = || {
            let mut spool = None;
            if found.as_ref().is_some_and(|found| !found.is_file()) {
                let target = File::options().write(true).open(path)?;
                spool = Some((in_scratch_folder(|it| NamedTempFile::new_in(it))?, target));
            } else if found.is_some() {
                let mut start = Vec::new();
                File::open(path)?.take(FIRST_EVENT.len() as u64).read_to_end(&mut start)?;
                ensure!(
                    FIRST_EVENT.starts_with(&start),
                    "it exists and is no trace (usage: ferrule run --trace FILE -- PROGRAM)"
                );
            }
            // A name such as /dev/stdout would mean another file in each process.
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let trace = Self { path, name: name.clone(), is_new: found.is_none(), spool };
            fs::write(trace.events(), OPENING)?;
            Ok(trace)
        };
        open().with_context(|| format!("cannot write {name}"))
    }

    /// The file that the program appends to.
    pub fn events(&self) -> &Path {
        self.spool.as_ref().map_or(&self.path, |spool| spool.0.path())
    }

    /// The program did not start.
    pub fn abandon(&self) {
        if self.is_new {
            _ = fs::remove_file(&self.path);
        }
    }

    /// Returns a table of the time that each kernel took.
    pub fn close(mut self) -> Result<String> {
        let table = close_array(self.events()).and_then(|table| {
            match self.spool.as_mut().map(|(file, target)| io::copy(file, target)) {
                Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
                _ => Ok(table),
            }
        });
        table.with_context(|| format!("cannot write {}", self.name))
    }
}

fn close_array(path: &Path) -> io::Result<String> {
    let mut file = File::options().read(true).append(true).open(path)?;
    let mut summary = Summary::default();
    for line in BufReader::new(&file).split(b'\n') {
        let line = line?;
        _ = serde_json::from_slice(line.strip_suffix(b",").unwrap_or(&line))
            .map(|it| summary.add(it));
    }
    // JSON allows no comma before the bracket, so something must follow the last event.
    file.write_all(b"{\"ph\":\"M\",\"name\":\"end_of_trace\",\"pid\":0,\"args\":{}}]\n")?;
    Ok(summary.table())
}
