//! The file that this code was loaded from.

use std::ffi::{CStr, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// With links resolved.
pub fn path() -> PathBuf {
    let mut library = path_from_loader().unwrap_or_else(|| "/".into());
    // Such a name depends on a working folder that may have changed.
    if library.file_name().is_none() || library.is_relative() {
        library = path_from_kernel().unwrap_or(library);
    }
    library.canonicalize().unwrap_or(library)
}

fn path_from_loader() -> Option<PathBuf> {
    // SAFETY: all zeros are a valid `Dl_info`, and the loader keeps the name that it puts there.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(path as *const _, &mut info) != 0;
        (found && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(PathBuf::from(OsStr::from_bytes(name.to_bytes())))
}

fn path_from_kernel() -> Option<PathBuf> {
    let address = path as *const () as usize;
    let maps = fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let (start, end) = str::from_utf8(fields).ok()?.split(' ').next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}
