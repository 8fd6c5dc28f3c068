//! Handles: pointers to the runtime's objects, with the application's own reference count.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ferrule_runtime::object::{Header, Object};
use ferrule_runtime::{Error, Result, check};

use crate::dispatch::TABLE;

/// The C handle of a `T`: `cl_mem` for a `Memory`, and so on.
pub type Handle<T> = *mut <T as Object>::Opaque;

/// An object that the application keeps alive for the length of a call.
#[repr(transparent)]
pub struct Borrowed<T>(ManuallyDrop<Arc<T>>);

impl<T> Deref for Borrowed<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.0
    }
}

fn table() -> *mut () {
    (&raw const TABLE).cast_mut().cast()
}

/// The handle of an object that the application gets no new reference to.
pub fn handle_of<T: Object>(object: &T) -> Handle<T> {
    object.header().dispatch.store(table(), Relaxed);
    std::ptr::from_ref(object).cast_mut().cast()
}

/// Gives the application a reference.
pub fn publish<T: Object>(object: Arc<T>) -> Handle<T> {
    if object.header().references.fetch_add(1, Relaxed) == 0 && check::is_on() {
        check::handles::hold(&*object);
    }
    object.header().dispatch.store(table(), Relaxed);
    Arc::into_raw(object).cast_mut().cast()
}

/// # Safety
/// `handle` is null or a live handle of any type and any driver.
#[inline]
pub unsafe fn borrow<T: Object>(handle: Handle<T>) -> Result<Borrowed<T>> {
    // SAFETY: every driver's handles begin with a table, and ours go on with the rest of a header.
    let valid = !handle.is_null()
        && handle.cast::<Header>().is_aligned()
        && unsafe { handle.cast::<*mut ()>().read() == table() }
        // SAFETY: see above.
        && unsafe { &*handle.cast::<Header>() }.is(T::KIND);
    if !valid {
        return Err(invalid::<T>());
    }
    // SAFETY: the tag shows that this is a `T`, which lives in an `Arc`. Its count is left alone.
    Ok(Borrowed(ManuallyDrop::new(unsafe { Arc::from_raw(handle.cast()) })))
}

/// Like [`borrow`], for a handle that may be null.
pub unsafe fn borrow_optional<T: Object>(handle: Handle<T>) -> Result<Option<Borrowed<T>>> {
    // SAFETY: the caller's promise.
    (!handle.is_null()).then(|| unsafe { borrow(handle) }).transpose()
}

/// Like [`borrow`], for a list.
pub unsafe fn borrow_all<T: Object>(handles: &[Handle<T>]) -> Result<Vec<Arc<T>>> {
    // SAFETY: the caller's promise.
    handles.iter().map(|&handle| Ok(unsafe { borrow::<T>(handle) }?.clone())).collect()
}

/// `clRetain*`.
pub unsafe fn retain<T: Object>(handle: Handle<T>) -> Result<()> {
    // SAFETY: the caller's promise.
    publish(unsafe { borrow::<T>(handle) }?.clone());
    Ok(())
}

/// `clRelease*`. Returns the object if that was the application's last reference.
pub unsafe fn release<T: Object>(handle: Handle<T>) -> Result<Option<Arc<T>>> {
    // SAFETY: the caller's promise.
    let object = unsafe { borrow::<T>(handle) }?;
    let references = &object.header().references;
    let before = references.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    let before = before.map_err(|_| invalid::<T>())?;
    // The reference that was just taken away held one count of the `Arc`.
    let object = ManuallyDrop::into_inner(object.0);
    if before == 1 && check::is_on() {
        check::handles::let_go(&*object);
    }
    Ok((before == 1).then_some(object))
}

#[cold]
fn invalid<T: Object>() -> Error {
    Error::new(T::INVALID, format!("the handle is not a live {:?}", T::KIND))
}
