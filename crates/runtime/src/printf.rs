//! Prints what kernels pass to `printf`. [`ferrule_binary::printf`] describes the buffer.

mod format;

use std::sync::Arc;

use ferrule_binary::printf::HEADER_WORDS;

use crate::Result;
use crate::device::{Allocation, OpenDevice, Placement};
use crate::program::Executable;

/// `CL_DEVICE_PRINTF_BUFFER_SIZE`: the room for one launch's records.
pub const BUFFER_SIZE: usize = 8 << 20;

/// The header and the spare word take their room from the buffer.
const CAPACITY: usize = BUFFER_SIZE / 8 - HEADER_WORDS - 1;

/// The printf buffer of one launch.
pub struct Output {
    memory: Box<dyn Allocation>,
    executable: Arc<Executable>,
}

impl Output {
    pub fn new(device: &dyn OpenDevice, executable: &Arc<Executable>) -> Result<Self> {
        let memory = device.allocate(BUFFER_SIZE, Placement::Shared)?;
        let output = Self { memory, executable: executable.clone() };
        output.empty();
        Ok(output)
    }

    /// For the launch header's `printf_buffer`.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Writes the records to standard output and empties the buffer. No kernel may be using it.
    pub fn flush(&self) {
        // SAFETY: the host reaches shared memory, and nothing else uses it now.
        let claimed = unsafe { self.words().read() } as usize;
        // SAFETY: as above; the kernel has written every word that it claimed and that fits.
        let records = unsafe {
            std::slice::from_raw_parts(self.words().add(HEADER_WORDS), claimed.min(CAPACITY))
        };
        print(&format::records(records, &self.executable.module().printf_strings));
        if claimed > CAPACITY {
            tracing::warn!(
                "a kernel printed more than fits in {BUFFER_SIZE} bytes; the rest is lost"
            );
        }
        self.empty();
    }

    fn empty(&self) {
        let header: [u64; HEADER_WORDS] = [0, CAPACITY as u64];
        // SAFETY: the host reaches shared memory, and nothing else uses it now.
        unsafe { self.words().cast::<[u64; HEADER_WORDS]>().write(header) };
    }

    fn words(&self) -> *mut u64 {
        self.address() as *mut u64
    }
}

/// Goes through C's `stdout`, so that the text keeps its place among the application's own.
fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    if !text.is_empty() {
        // SAFETY: `stdout` is the C library's stream, and `text` is readable.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}
