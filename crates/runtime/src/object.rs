//! What every object that an application can name begins with.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

/// An object's type. The values are unlikely to stand in other memory by chance.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(u32)]
pub enum Kind {
    Platform = 0xfe44_0c01,
    Device,
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
    CommandBuffer,
    MutableCommand,
    Semaphore,
}

impl Kind {
    /// The type of its handles.
    pub fn c_name(self) -> &'static str {
        match self {
            Self::Platform => "cl_platform_id",
            Self::Device => "cl_device_id",
            Self::Context => "cl_context",
            Self::Queue => "cl_command_queue",
            Self::Memory => "cl_mem",
            Self::Sampler => "cl_sampler",
            Self::Program => "cl_program",
            Self::Kernel => "cl_kernel",
            Self::Event => "cl_event",
            Self::CommandBuffer => "cl_command_buffer_khr",
            Self::MutableCommand => "cl_mutable_command_khr",
            Self::Semaphore => "cl_semaphore_khr",
        }
    }
}

#[derive(Debug)]
#[repr(C)]
pub struct Header {
    /// The ICD loader reads its dispatch table from here.
    pub dispatch: AtomicPtr<()>,
    kind: AtomicU32,
    /// The application's references. Each also holds one count of the object's `Arc`.
    pub references: AtomicU32,
}

impl Header {
    pub const fn new(kind: Kind) -> Self {
        Self {
            dispatch: AtomicPtr::new(std::ptr::null_mut()),
            kind: AtomicU32::new(kind as u32),
            references: AtomicU32::new(0),
        }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind.load(Ordering::Relaxed) == kind as u32
    }

    pub fn reference_count(&self) -> u32 {
        self.references.load(Ordering::Relaxed)
    }
}

impl Drop for Header {
    /// A stale handle is then refused, for as long as the memory is not reused.
    fn drop(&mut self) {
        // SAFETY: the field is live. The write is volatile so that it is not removed as dead.
        unsafe { self.kind.as_ptr().write_volatile(0) }
    }
}

/// An object with a handle. Implement it with [`object!`](crate::object!).
///
/// # Safety
/// The type begins with a [`Header`] of `KIND`, which no other type uses, and lives in an `Arc`.
pub unsafe trait Object: Send + Sync + 'static {
    /// What its handle points to in C, such as [`_cl_mem`](crate::cl::_cl_mem).
    type Opaque;
    const KIND: Kind;
    /// The error for a handle that is not one of these.
    const INVALID: i32;

    fn header(&self) -> &Header;
}

/// Makes an [`Object`] of a `#[repr(C)]` struct whose first field is `header`.
#[macro_export]
macro_rules! object {
    ($type:ty, $kind:ident, $opaque:ident, $invalid:ident) => {
        const _: () = assert!(::std::mem::offset_of!($type, header) == 0);

        // SAFETY: the header's place is asserted above.
        unsafe impl $crate::object::Object for $type {
            type Opaque = $crate::cl::$opaque;
            const KIND: $crate::object::Kind = $crate::object::Kind::$kind;
            const INVALID: i32 = $crate::cl::$invalid;

            fn header(&self) -> &$crate::object::Header {
                &self.header
            }
        }
    };
}
