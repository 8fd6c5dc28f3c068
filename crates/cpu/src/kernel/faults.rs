//! Reports the faults that checked code finds.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::io::Write;

use ferrule_runtime::process::PerProcess;
use ferrule_runtime::settings::settings;
use ferrule_runtime::sync::Mutex;

/// Each location, action and object is reported once, though a million work-items may repeat it.
static REPORTED: PerProcess<Mutex<BTreeSet<[Vec<u8>; 3]>>> = PerProcess::new();

/// A [`ReportFn`](ferrule_binary::code::cpu::ReportFn).
///
/// # Safety
/// The texts are C strings; `object` may be null.
pub unsafe extern "C" fn report(
    location: *const c_char,
    action: *const c_char,
    object: *const c_char,
    offset: i64,
    size: u64,
    bytes: u64,
    x: u64,
    y: u64,
    z: u64,
) {
    // SAFETY: as the caller promises.
    let read = |text: *const c_char| unsafe { text.as_ref().map_or(c"", |_| CStr::from_ptr(text)) };
    let texts = [location, action, object].map(read);
    if !REPORTED.get(Mutex::default).lock().insert(texts.map(|text| text.to_bytes().to_vec())) {
        return;
    }
    let [location, action, object] = texts.map(CStr::to_string_lossy);
    let fault = if object.is_empty() {
        format!(
            "only {offset} of {size} work-items reach the barrier, in the group of work-item ({x}, {y}, {z})"
        )
    } else {
        format!(
            "work-item ({x}, {y}, {z}) {action} {bytes} bytes at offset {offset} of {object}, which has {size} bytes"
        )
    };
    let line = format!("ferrule: {location}: {fault}\n");
    let file = settings()
        .check
        .as_ref()
        .map(|path| std::fs::File::options().append(true).create(true).open(path));
    // A fault that cannot be recorded is still shown.
    _ = std::io::stderr().write_all(line.as_bytes());
    _ = file.map(|file| file?.write_all(line.as_bytes()));
}
