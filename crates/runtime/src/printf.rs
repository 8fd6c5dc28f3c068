//! Prints what kernels pass to `printf`. [`ferrule_binary::printf`] describes the buffer.
//!
//! A GPU's launch fills an [`Output`], which is printed when it ends. A thread that runs a kernel on
//! the CPU has a [`Printer`], which prints each call at once, so that a crash loses nothing.

mod format;

use std::cell::Cell;
use std::io::Write;
use std::sync::Arc;

use ferrule_binary::printf::HEADER_WORDS;

use self::format::Printed;
use crate::device::{Allocation, OpenDevice, Placement};
use crate::executable::Executable;
use crate::{Result, bail};

/// `CL_DEVICE_PRINTF_BUFFER_SIZE`: the room for one launch's records.
pub const BUFFER_SIZE: usize = 8 << 20;

/// The header and the spare word take their room from the buffer.
const CAPACITY: usize = BUFFER_SIZE / 8 - HEADER_WORDS - 1;

const EMPTY: [u64; HEADER_WORDS] = [0, CAPACITY as u64];

/// The printf buffer of one launch.
pub struct Output {
    memory: Box<dyn Allocation>,
    executable: Arc<Executable>,
}

impl Output {
    pub fn new(device: &dyn OpenDevice, executable: &Arc<Executable>) -> Result<Self> {
        let memory = device.allocate(BUFFER_SIZE, Placement::Shared)?;
        // SAFETY: the host reaches shared memory, and nothing else uses it yet.
        unsafe { (memory.address() as *mut [u64; HEADER_WORDS]).write(EMPTY) };
        Ok(Self { memory, executable: executable.clone() })
    }

    /// For the launch header's `printf_buffer`.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Writes the records to standard output. No kernel may be using the buffer.
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the host reaches shared memory, and nothing else uses it now.
        let claimed = unsafe { self.words().read() } as usize;
        // SAFETY: as above; the kernel has written every word that it claimed and that fits.
        let records = unsafe {
            std::slice::from_raw_parts(self.words().add(HEADER_WORDS), claimed.min(CAPACITY))
        };
        let mut printed = Printed::default();
        format::records(records, &self.executable.module().printf_strings, &mut printed);
        if claimed > CAPACITY {
            warn_of_loss();
        }
        conclude(printed)
    }

    fn words(&self) -> *mut u64 {
        self.address() as *mut u64
    }
}

/// Collects the calls that the lanes of a vector make together, and writes their text in one piece.
pub struct Printer<'a> {
    strings: &'a [Vec<u8>],
    /// How many of the claimed words belong to finished records.
    finished: u64,
    printed: Printed,
}

thread_local! {
    static PRINTER: Cell<*mut Printer<'static>> = const { Cell::new(std::ptr::null_mut()) };
}

impl Printer<'_> {
    /// Prints what `run` has a kernel write to `buffer`, on this thread.
    ///
    /// # Safety
    /// `buffer` is aligned, has [`BUFFER_SIZE`] bytes, and is this thread's alone.
    pub unsafe fn during(buffer: *mut u64, strings: &[Vec<u8>], run: impl FnOnce()) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { buffer.cast::<[u64; HEADER_WORDS]>().write(EMPTY) };
        let mut printer = Printer { strings, finished: 0, printed: Printed::default() };
        let outer = PRINTER.replace((&raw mut printer).cast());
        run();
        PRINTER.set(outer);
        conclude(printer.printed)
    }
}

/// The [`PRINT_FUNCTION`](ferrule_binary::code::cpu::PRINT_FUNCTION).
///
/// # Safety
/// It is called within [`Printer::during`], with that buffer and a record that was claimed there.
pub unsafe extern "C" fn print_record(buffer: *mut u64, start: u64, end: u64) {
    // SAFETY: as the caller promises. The kernel has written the record if it fits.
    unsafe {
        let printer = &mut *PRINTER.get();
        if start < end && end <= CAPACITY as u64 {
            let first = buffer.add(HEADER_WORDS + start as usize);
            let record = std::slice::from_raw_parts(first, (end - start) as usize);
            format::records(record, printer.strings, &mut printer.printed);
        } else {
            warn_of_loss();
        }
        printer.finished += end.saturating_sub(start);
        if printer.finished == buffer.read() {
            print(&printer.printed.text);
            printer.printed.text.clear();
            printer.finished = 0;
            buffer.write(0);
        }
    }
}

/// Prints the rest, and fails if an `assert` has.
fn conclude(Printed { text, assertion }: Printed) -> Result<()> {
    print(&text);
    let Some(message) = assertion else { return Ok(()) };
    _ = std::io::stderr().write_all(&message);
    bail!(CL_OUT_OF_RESOURCES, "{}", String::from_utf8_lossy(&message).trim_end())
}

fn warn_of_loss() {
    tracing::warn!("a kernel printed more than fits in {BUFFER_SIZE} bytes; the rest is lost");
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
