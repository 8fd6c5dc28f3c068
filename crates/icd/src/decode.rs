//! C's ways to pass lists and results.

use std::ffi::{CStr, c_char, c_void};

use ferrule_runtime::{Error, Result};

/// A place for a result that the application may not want.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    /// # Safety
    /// `pointer` is null, or writable for as long as the result lives.
    pub unsafe fn new(pointer: *mut T) -> Self {
        Self(pointer)
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn fill(self, value: T) {
        self.fill_with(|| value);
    }

    pub fn fill_with(self, value: impl FnOnce() -> T) {
        if self.is_wanted() {
            // SAFETY: promised to `new`.
            unsafe { self.0.write_unaligned(value()) }
        }
    }
}

/// A place for as many results as fit, and for the number of all.
pub struct OutList<T> {
    room: u32,
    items: *mut T,
    count: Out<u32>,
}

impl<T> OutList<T> {
    /// # Safety
    /// `items` is null or has `room` writable entries, and `count` is null or writable.
    pub unsafe fn new(room: u32, items: *mut T, count: *mut u32) -> Self {
        // SAFETY: the caller's promise.
        Self { room, items, count: unsafe { Out::new(count) } }
    }

    /// Refuses outputs that can receive nothing.
    pub fn check_usable(self) -> Result<Self> {
        let usable = if self.items.is_null() { self.count.is_wanted() } else { self.room > 0 };
        ferrule_runtime::ensure!(usable, CL_INVALID_VALUE, "there is no room for the result");
        Ok(self)
    }

    /// Encodes only the results that are written.
    pub fn fill<U>(self, results: impl ExactSizeIterator<Item = U>, encode: impl Fn(U) -> T) {
        self.count.fill(results.len() as u32);
        let room = if self.items.is_null() { 0 } else { self.room as usize };
        for (index, result) in results.take(room).enumerate() {
            // SAFETY: promised to `new`.
            unsafe { self.items.add(index).write_unaligned(encode(result)) };
        }
    }
}

/// A list that may be empty. It gets the error `code` unless it is null exactly when it is empty.
pub unsafe fn list<'a, T>(items: *const T, count: u32, code: i32) -> Result<&'a [T]> {
    match (items.is_null(), count) {
        (true, 0) => Ok(&[]),
        // SAFETY: the caller promises `count` items.
        (false, 1..) => Ok(unsafe { std::slice::from_raw_parts(items, count as usize) }),
        _ => Err(Error::new(code, "a list must be null exactly when its length is 0")),
    }
}

/// Like [`list`], but an empty one gets `CL_INVALID_VALUE` too.
pub unsafe fn nonempty_list<'a, T>(items: *const T, count: u32) -> Result<&'a [T]> {
    ferrule_runtime::ensure!(count > 0, CL_INVALID_VALUE, "the list is empty");
    // SAFETY: the caller's promise.
    unsafe { list(items, count, ferrule_runtime::cl::CL_INVALID_VALUE) }
}

/// `size` bytes; `None` for a null pointer.
pub unsafe fn bytes<'a>(start: *const c_void, size: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller promises `size` bytes.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), size) })
}

/// A string without its closing zero; `None` for a null pointer.
pub unsafe fn text<'a>(start: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller promises the zero.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_bytes())
}

/// An origin or a region.
pub unsafe fn triple(values: *const usize) -> Result<[usize; 3]> {
    // SAFETY: the caller promises three values.
    let values = unsafe { values.cast::<[usize; 3]>().as_ref() };
    values
        .copied()
        .ok_or_else(|| ferrule_runtime::error!(CL_INVALID_VALUE, "an origin or region is null"))
}

/// A list of names and values with its closing zero; empty for a null pointer.
pub unsafe fn property_list<'a, T: Copy + Default + PartialEq>(properties: *const T) -> &'a [T] {
    if properties.is_null() {
        return &[];
    }
    let mut length = 0;
    // SAFETY: the caller promises pairs, then a zero.
    unsafe {
        while *properties.add(length) != T::default() {
            length += 2;
        }
        std::slice::from_raw_parts(properties, length + 1)
    }
}

/// The pairs of a [`property_list`]. A repeated name gets the error `code`.
pub fn property_pairs<T: Copy + PartialEq>(properties: &[T], code: i32) -> Result<&[[T; 2]]> {
    let pairs = properties.as_chunks::<2>().0;
    let repeats = |(index, pair): (usize, &[T; 2])| pairs[..index].iter().any(|p| p[0] == pair[0]);
    if pairs.iter().enumerate().any(repeats) {
        return Err(Error::new(code, "a property is given twice"));
    }
    Ok(pairs)
}

/// A pointer that the driver only hands back to the application, on any thread.
pub struct Opaque<T>(*mut T);

// SAFETY: the pointer is never followed.
unsafe impl<T> Send for Opaque<T> {}
// SAFETY: likewise.
unsafe impl<T> Sync for Opaque<T> {}

impl<T> Opaque<T> {
    pub fn new(pointer: *mut T) -> Self {
        Self(pointer)
    }

    pub fn get(&self) -> *mut T {
        self.0
    }
}
