//! Compiler processes. Each serves one request at a time, so a crash costs only that request, and
//! callers never queue behind one another.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, Weak};

use ferrule_binary::protocol::{self, BUILD, Request};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{MsgFlags, send};

use crate::background;
use crate::settings::settings;

/// Places for processes, locked while in use. Nobody waits for one: after a `fork`, a lock may
/// belong to a thread that no longer exists.
#[derive(Default)]
pub struct Processes {
    places: [Arc<Place>; 32],
}

type Place = Mutex<Option<Process>>;

impl Processes {
    /// Sends a request and returns the reply, or why there is none.
    pub fn exchange(&self, path: &Path, request: &Request) -> Result<Vec<u8>, String> {
        let mut place = self.places.iter().find_map(|place| Some((place, place.try_lock().ok()?)));
        let message = protocol::frame(request);
        let mut waiting = place.as_mut().and_then(|place| place.1.take()).filter(Process::is_ours);
        loop {
            let is_fresh = waiting.is_none();
            let mut process =
                waiting.take().map_or_else(|| Process::start(path), Ok).map_err(|error| {
                    format!("cannot start the compiler {}: {error}", path.display())
                })?;
            if let Ok(reply) = process.exchange(&message) {
                if let Some((place, occupant)) = &mut place {
                    if is_fresh {
                        collect_later(Arc::downgrade(place), process.socket.clone());
                    }
                    **occupant = Some(process);
                }
                return Ok(reply);
            }
            // One that has waited may have left for idleness, or been killed, without a word.
            let (ending, words) = (process.end(), process.last_words());
            if is_fresh || !words.is_empty() {
                return Err(format!(
                    "the compiler {} stopped: {}",
                    path.display(),
                    explain(&words, ending)
                ));
            }
        }
    }

    pub fn end_idle(&self) {
        for mut place in self.places.iter().filter_map(|place| place.try_lock().ok()) {
            *place = None;
        }
    }
}

/// Collects a process when it leaves for idleness, so that the application is left no zombie.
fn collect_later(place: Weak<Place>, socket: Arc<UnixStream>) {
    background::run(Box::new(move || {
        // With no event asked for, only a hang-up is reported.
        let mut hang_up = [PollFd::new(socket.as_fd(), PollFlags::empty())];
        while poll(&mut hang_up, PollTimeout::NONE) == Err(Errno::EINTR) {}
        if let Some(Ok(mut occupant)) = place.upgrade().as_deref().map(Mutex::lock) {
            occupant.take_if(|process| Arc::ptr_eq(&process.socket, &socket));
        }
    }));
}

fn explain(last_words: &str, ending: String) -> String {
    match last_words {
        "" => ending,
        _ if last_words.contains("overflowed its stack") => "the program nests too deeply".into(),
        _ => last_words.into(),
    }
}

struct Process {
    child: Child,
    socket: Arc<UnixStream>,
    /// Its standard error.
    errors: File,
    parent: u32,
}

impl Process {
    fn start(path: &Path) -> io::Result<Self> {
        let (socket, other_end) = UnixStream::pair()?;
        let errors = File::from(memfd_create(c"ferrulec-errors", MFdFlags::MFD_CLOEXEC)?);
        let limits = [settings().compiler_seconds, settings().compiler_mebibytes];
        // The standard library does all of this with `posix_spawn`, which copies no address space.
        let child = Command::new(path)
            .args(["serve", BUILD])
            .args(limits.map(|limit| limit.to_string()))
            .env_remove("LD_PRELOAD")
            .stdin(OwnedFd::from(other_end))
            .stdout(Stdio::from(errors.try_clone()?))
            .stderr(Stdio::from(errors.try_clone()?))
            // A Ctrl-C that the application survives must not fail its build.
            .process_group(0)
            .spawn()?;
        tracing::debug!("started {} as process {}", path.display(), child.id());
        Ok(Self { child, socket: Arc::new(socket), errors, parent: std::process::id() })
    }

    /// After a `fork`, the process still belongs to the parent.
    fn is_ours(&self) -> bool {
        self.parent == std::process::id()
    }

    fn exchange(&mut self, mut message: &[u8]) -> io::Result<Vec<u8>> {
        while !message.is_empty() {
            match send(self.socket.as_raw_fd(), message, MsgFlags::MSG_NOSIGNAL) {
                Ok(sent) => message = &message[sent..],
                Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        // A `fork` elsewhere in the application may have copied the compiler's end of the socket
        // while it started. Its death then closes nothing.
        let mut reply = [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)];
        while matches!(poll(&mut reply, 1000u16), Ok(0) | Err(Errno::EINTR)) {
            if self.child.try_wait()?.is_some() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
        protocol::read_frame(&*self.socket)
    }

    /// Hangs up, which ends the process at once, and says how it ended.
    fn end(&mut self) -> String {
        _ = self.socket.shutdown(std::net::Shutdown::Both);
        // The application may ignore SIGCHLD, or have collected the status itself.
        self.child.wait().map_or_else(|_| "it left no status".into(), |status| status.to_string())
    }

    fn last_words(&self) -> String {
        let mut text = [0; 4096];
        let length = self.errors.read_at(&mut text, 0).unwrap_or(0);
        String::from_utf8_lossy(&text[..length]).trim().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_ours() {
            self.end();
        }
    }
}
