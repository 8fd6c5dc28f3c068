//! Keeps a forked child from dropping its parent's objects.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use ferrule_runtime::process::generation;

/// Leaks its value in a forked child. There, locks may be held for ever, and the addresses of the
/// GPU's mappings may have found other uses.
pub struct Unforked<T> {
    value: ManuallyDrop<T>,
    generation: u32,
}

impl<T> Unforked<T> {
    pub fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), generation: generation() }
    }
}

impl<T> Deref for Unforked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if self.generation == generation() {
            // SAFETY: the value is not used again.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}
