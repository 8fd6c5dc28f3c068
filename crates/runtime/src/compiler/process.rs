//! Compiler processes. Each serves one request at a time, so a crash costs only that request, and
//! callers never queue behind one another.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use ferrule_binary::protocol::{self, BUILD, OVER_LIMIT, Request};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{MsgFlags, Shutdown, send, shutdown};

use super::Failure;
use super::file::CompilerFile;
use crate::process::{Detached, KeptFile, generation, memory_file};
use crate::settings::settings;

/// Slots for processes, locked while in use. Nobody waits for one: after a `fork`, a lock may
/// belong to a thread that no longer exists.
#[derive(Default)]
pub struct Processes {
    slots: [Mutex<Option<Process>>; 32],
}

impl Processes {
    /// Sends a request and returns the reply, or why there is none.
    pub fn exchange(
        &self,
        compiler_file: &CompilerFile,
        request: &Request,
    ) -> Result<Vec<u8>, Failure> {
        let mut slot = self.slots.iter().find_map(|slot| slot.try_lock().ok());
        let (message, path) = (protocol::frame(request), compiler_file.path.display());
        let mut waiting = slot.as_mut().and_then(|slot| slot.take()).filter(Process::is_ours);
        loop {
            let is_fresh = waiting.is_none();
            if is_fresh {
                self.end_idle_if(|process| !process.is_ours() || process.detached.has_ended());
            }
            let process = waiting.take().map_or_else(|| Process::start(compiler_file), Ok);
            let process = process.map_err(|error| {
                Failure::transient(format!("cannot start the compiler {path}: {error}"))
            })?;
            let error = match process.exchange(&message) {
                Ok(reply) => {
                    slot.map(|mut slot| slot.replace(process));
                    return Ok(reply);
                }
                Err(error) => error,
            };
            // One that has waited may have left for idleness, or been killed, without a word.
            let words = process.last_words();
            if is_fresh || !words.is_empty() {
                let (reason, is_permanent) = explain(&words, &error);
                return Err(Failure {
                    reason: format!("the compiler {path} stopped: {reason}"),
                    is_permanent,
                });
            }
        }
    }

    pub fn end_idle_if(&self, condition: impl Fn(&Process) -> bool) {
        for mut slot in self.slots.iter().filter_map(|slot| slot.try_lock().ok()) {
            slot.take_if(|process| condition(process));
        }
    }
}

/// Also says whether the same request would end the same way.
fn explain(last_words: &str, error: &io::Error) -> (String, bool) {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    match last_words {
        "" if matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof) => {
            ("it was killed".into(), false)
        }
        "" => (error.to_string(), false),
        _ if last_words.contains("overflowed its stack") => {
            ("the program nests too deeply".into(), true)
        }
        _ => (last_words.into(), last_words.contains(OVER_LIMIT)),
    }
}

pub struct Process {
    detached: Detached,
    socket: KeptFile,
    /// Its standard error.
    errors: KeptFile,
    generation: u32,
}

impl Process {
    fn start(compiler_file: &CompilerFile) -> io::Result<Self> {
        crate::process::follow_forks();
        let (socket, other_end) = UnixStream::pair()?;
        let socket = KeptFile::new(socket)?;
        let errors = KeptFile::new(memory_file(c"ferrulec-errors", &[])?)?;
        let limits = [settings().compiler_seconds, settings().compiler_mebibytes];
        let (mut command, _copy) = compiler_file.command()?;
        command
            .args(["serve", BUILD])
            .args(limits.map(|limit| limit.to_string()))
            .env_remove("LD_PRELOAD")
            .stdin(OwnedFd::from(other_end))
            .stdout(errors.get()?.try_clone()?)
            .stderr(errors.get()?.try_clone()?);
        let detached = Detached::start(&mut command)?;
        tracing::debug!("started {}", compiler_file.path.display());
        Ok(Self { detached, socket, errors, generation: generation() })
    }

    /// After a `fork`, the process still belongs to the parent.
    fn is_ours(&self) -> bool {
        self.generation == generation()
    }

    fn exchange(&self, mut message: &[u8]) -> io::Result<Vec<u8>> {
        while !message.is_empty() {
            match send(self.socket.get()?.as_raw_fd(), message, MsgFlags::MSG_NOSIGNAL) {
                Ok(sent) => message = &message[sent..],
                Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        protocol::read_frame(self)
    }

    fn last_words(&self) -> String {
        let mut text = [0; 4096];
        let length = self.errors.get().and_then(|file| file.read_at(&mut text, 0)).unwrap_or(0);
        String::from_utf8_lossy(&text[..length]).trim().into()
    }
}

impl Read for &Process {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // A `fork` elsewhere in the application may have copied the compiler's end of the socket
        // while it started. Its death then closes nothing.
        let readable =
            || io::Result::Ok([PollFd::new(self.socket.get()?.as_fd(), PollFlags::POLLIN)]);
        while poll(&mut readable()?, 1000u16)? == 0 {
            if self.detached.has_ended() {
                return Ok(0);
            }
        }
        self.socket.get()?.read(bytes)
    }
}

impl Drop for Process {
    /// Hangs up, which ends the process at once.
    fn drop(&mut self) {
        if let (true, Ok(socket)) = (self.is_ours(), self.socket.get())
            && shutdown(socket.as_raw_fd(), Shutdown::Both).is_ok()
        {
            self.detached.await_if_adopted();
        }
    }
}
