//! A session's heap for each kind of memory.

use std::sync::Arc;

use ferrule_runtime::{Error, Result, error};

use super::heap::{AllocationError, Buffer, Heap, Pooled};

const IDLE_HOST_BYTES: usize = 256 << 20;
const KEPT_BETWEEN_CONTEXTS: usize = 8 << 20;

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Kind {
    Video,
    /// Host memory that the GPU reaches at the same address.
    Pinned,
    /// Video memory at the addresses of separate, plain host pages.
    Mirrored,
}

/// In the order of [`Kind`].
pub struct Heaps<B>([Arc<Heap<B>>; 3]);

pub fn allocation_error(bytes: usize, cause: &impl AllocationError) -> Error {
    if cause.is_out_of_memory() {
        error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the GPU has no room for {bytes} more bytes")
    } else {
        error!(CL_OUT_OF_RESOURCES, "cannot allocate {bytes} bytes for the GPU: {cause}")
    }
}

impl<B: Pooled> Heaps<B> {
    pub fn new(video_bytes: u64) -> Self {
        Self([(video_bytes / 64) as usize, IDLE_HOST_BYTES, IDLE_HOST_BYTES].map(Heap::new))
    }

    pub fn allocate<E: AllocationError>(
        &self,
        kind: Kind,
        bytes: usize,
        new_block: impl Fn(usize) -> Result<Arc<B>, E>,
    ) -> Result<Buffer<B>> {
        let attempt = || self.0[kind as usize].allocate(bytes, &new_block);
        self.with_room(attempt).map_err(|cause| allocation_error(bytes, &cause))
    }

    /// Tries again, with the pools emptied, if memory runs out.
    pub fn with_room<T, E: AllocationError>(
        &self,
        attempt: impl Fn() -> Result<T, E>,
    ) -> Result<T, E> {
        attempt().or_else(|error| {
            if !error.is_out_of_memory() {
                return Err(error);
            }
            self.trim_to(0);
            attempt()
        })
    }

    pub fn trim(&self) {
        self.trim_to(KEPT_BETWEEN_CONTEXTS);
    }

    fn trim_to(&self, keep: usize) {
        self.0.iter().for_each(|heap| heap.trim(keep));
    }
}
