//! The reply of a `clGet*Info` call.

use std::ffi::{CStr, c_void};

use ferrule_runtime::cl::cl_name_version;
use ferrule_runtime::object::Object;
use ferrule_runtime::{Result, bail, ensure};

use crate::decode::Out;
use crate::handle::handle_of;

pub struct Reply {
    room: usize,
    value: *mut c_void,
    size: Out<usize>,
}

impl Reply {
    /// # Safety
    /// `value` is null or has `room` writable bytes, and `size` is null or writable.
    pub unsafe fn new(room: usize, value: *mut c_void, size: *mut usize) -> Self {
        // SAFETY: the caller's promise.
        Self { room, value, size: unsafe { Out::new(size) } }
    }

    /// Name the type at the call: it decides the reply's size.
    pub fn value<T: Copy>(self, value: T) -> Result<()> {
        self.list(&[value])
    }

    pub fn list<T: Copy>(self, items: &[T]) -> Result<()> {
        let (size, room) = (size_of_val(items), self.room);
        if !self.value.is_null() {
            ensure!(room >= size, CL_INVALID_VALUE, "the reply needs {size} bytes and has {room}");
            // SAFETY: `value` has `room` bytes, as promised to `new`.
            unsafe { self.value.copy_from_nonoverlapping(items.as_ptr().cast(), size) };
        }
        self.size.fill(size);
        Ok(())
    }

    /// A `cl_bool`.
    pub fn flag(self, flag: bool) -> Result<()> {
        self.value(u32::from(flag))
    }

    /// Adds the closing zero.
    pub fn text(self, text: impl AsRef<[u8]>) -> Result<()> {
        self.list(&[text.as_ref(), &[0]].concat())
    }

    /// The names alone, with spaces between them.
    pub fn names<'a>(self, items: impl IntoIterator<Item = (&'a str, u32)>) -> Result<()> {
        self.text(items.into_iter().map(|item| item.0).collect::<Vec<_>>().join(" "))
    }

    pub fn pointers(self, texts: &[&'static CStr]) -> Result<()> {
        self.list(&texts.iter().map(|text| text.as_ptr()).collect::<Vec<_>>())
    }

    pub fn versioned<'a>(self, items: impl IntoIterator<Item = (&'a str, u32)>) -> Result<()> {
        let encode = |(name, version)| cl_name_version::new(name, version);
        self.list(&items.into_iter().map(encode).collect::<Vec<_>>())
    }

    pub fn handle<T: Object>(self, object: &T) -> Result<()> {
        self.value(handle_of(object))
    }

    pub fn optional_handle<T: Object>(self, object: Option<&T>) -> Result<()> {
        self.value(object.map_or(std::ptr::null_mut(), handle_of))
    }

    pub fn handles<'a, T: Object>(self, objects: impl Iterator<Item = &'a T>) -> Result<()> {
        self.list(&objects.map(handle_of).collect::<Vec<_>>())
    }

    pub fn reference_count(self, object: &impl Object) -> Result<()> {
        self.value::<u32>(object.header().reference_count())
    }

    pub fn unknown(self, query: u32) -> Result<()> {
        bail!(CL_INVALID_VALUE, "{query:#x} is not a query that this object answers")
    }
}
