//! Buffers, images and pipes: views of a store, which has the bytes.

mod addressed;
mod blocks;
mod flags;
mod image;
mod layout;
mod mappings;
mod pipe;
mod read_ahead;
mod store;
mod users;
mod validity;
mod written_back;

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use ferrule_binary::abi::MAX_ALIGN;

pub use self::addressed::Addressed;
pub use self::blocks::{Block, BlockKind, Blocks};
pub use self::image::{Image, ImageRequest, limits as image_limits, supported_formats};
pub use self::layout::Layout;
pub(crate) use self::mappings::Mapping;
pub use self::mappings::Mappings;
pub use self::pipe::{Pipe, limits as pipe_limits};
pub(crate) use self::read_ahead::Sequence;
use self::store::Store;
pub(crate) use self::users::Users;
pub(crate) use self::validity::Access;
use crate::callback::Destructors;
use crate::cl::*;
use crate::context::{Context, Member};
use crate::device::{CopyOp, Op};
use crate::object::{Header, Kind};
use crate::{Result, ensure, error, object};

#[repr(C)]
pub struct Memory {
    header: Header,
    store: Arc<Store>,
    /// Where the object begins in its store.
    start: usize,
    pub size: usize,
    /// With those inherited from `parent`.
    pub flags: u64,
    /// As the application gave them: empty, or with the closing zero.
    pub properties: Vec<u64>,
    form: Form,
    pub mappings: Mappings,
    /// They run after the store is let go, and before the parent and the context are.
    pub destructors: Destructors,
    pub parent: Option<Arc<Memory>>,
    pub context: Arc<Context>,
}

enum Form {
    Buffer,
    Image(Image),
    Pipe(Pipe),
}

object!(Memory, Memory, _cl_mem, CL_INVALID_MEM_OBJECT);

impl Memory {
    /// # Safety
    /// `host` is null or has `size` bytes, for as long as `flags` says.
    pub unsafe fn buffer(
        context: &Arc<Context>,
        properties: Vec<u64>,
        flags: u64,
        size: usize,
        host: *mut c_void,
    ) -> Result<Arc<Self>> {
        flags::check(flags)?;
        flags::check_content(flags)?;
        let most = context.max_allocation();
        let fits = size > 0 && size as u64 <= most;
        ensure!(fits, CL_INVALID_BUFFER_SIZE, "a buffer has 1 to {most} bytes, not {size}");
        flags::check_host_pointer(flags, host)?;
        if let Some(block) = context.blocks.find(host as u64) {
            let fits = size as u64 <= block.range().end - host as u64;
            ensure!(fits, CL_INVALID_BUFFER_SIZE, "the buffer is larger than its SVM allocation");
        }
        let all = Layout::linear(0, size);
        // SAFETY: the caller vouches for `host`, and the layouts span the object.
        let store = unsafe { Store::new(context, flags, size, host as u64, all, all) }?;
        Ok(Arc::new(Self::view(context, store, size, flags::with_default(flags), properties)))
    }

    pub fn sub_buffer(self: &Arc<Self>, flags: u64, region: cl_buffer_region) -> Result<Arc<Self>> {
        self.check_buffer()?;
        ensure!(self.parent.is_none(), CL_INVALID_MEM_OBJECT, "this is a sub-buffer already");
        let flags = flags::inherit(flags, self.flags)?;
        let cl_buffer_region { origin, size } = region;
        ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "the region is empty");
        let inside = origin.checked_add(size).is_some_and(|end| end <= self.size);
        ensure!(inside, CL_INVALID_VALUE, "the region is outside a buffer of {} bytes", self.size);
        let aligned = origin.is_multiple_of(MAX_ALIGN as usize);
        ensure!(aligned, CL_MISALIGNED_SUB_BUFFER_OFFSET, "{origin} is no multiple of {MAX_ALIGN}");
        Ok(Arc::new(self.child(origin, size, flags, Vec::new())))
    }

    fn view(
        context: &Arc<Context>,
        store: Arc<Store>,
        size: usize,
        flags: u64,
        properties: Vec<u64>,
    ) -> Self {
        Self {
            header: Header::new(Kind::Memory),
            store,
            start: 0,
            size,
            flags,
            properties,
            form: Form::Buffer,
            mappings: Mappings::default(),
            destructors: Destructors::default(),
            parent: None,
            context: context.clone(),
        }
    }

    fn child(
        self: &Arc<Self>,
        offset: usize,
        size: usize,
        flags: u64,
        properties: Vec<u64>,
    ) -> Self {
        Self {
            start: self.start + offset,
            parent: Some(self.clone()),
            ..Self::view(&self.context, self.store.clone(), size, flags, properties)
        }
    }

    /// `CL_MEM_TYPE`.
    pub fn kind(&self) -> u32 {
        match &self.form {
            Form::Buffer => CL_MEM_OBJECT_BUFFER,
            Form::Image(image) => image.kind,
            Form::Pipe(_) => CL_MEM_OBJECT_PIPE,
        }
    }

    pub fn image(&self) -> Option<&Image> {
        if let Form::Image(image) = &self.form { Some(image) } else { None }
    }

    pub fn check_image(&self) -> Result<&Image> {
        self.image().ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "this is not an image"))
    }

    pub fn check_buffer(&self) -> Result<()> {
        ensure!(matches!(self.form, Form::Buffer), CL_INVALID_MEM_OBJECT, "this is not a buffer");
        Ok(())
    }

    pub fn check_mutable(&self) -> Result<()> {
        flags::check_mutable(self.flags)
    }

    /// Whether the host may do what the `cl_map_flags` describe.
    pub(crate) fn check_host_access(&self, wanted: u64) -> Result<()> {
        flags::check_host_access(self.flags, wanted)
    }

    /// `CL_MEM_OFFSET`.
    pub fn offset(&self) -> usize {
        self.parent.as_ref().map_or(0, |parent| self.start - parent.start)
    }

    /// `CL_MEM_HOST_PTR`.
    pub fn given_host_address(&self) -> Option<u64> {
        self.store.given_address().map(|address| address + self.start as u64)
    }

    pub fn uses_svm_pointer(&self) -> bool {
        self.store.is_in_shared_block()
    }

    /// The address on a device, which never changes. The first call allocates.
    pub fn address(&self, member: &Member) -> Result<u64> {
        Ok(self.store.address(&self.context, member)? + self.start as u64)
    }

    /// Whether `member` works on the very bytes that a map shows.
    pub(crate) fn is_mapped_in_place(&self, member: &Member) -> bool {
        self.store.has_one_copy_for(member)
    }

    pub(crate) fn host_address(&self) -> Result<u64> {
        self.address(self.context.host())
    }

    pub(crate) fn missing(&self, member: &Member, bytes: Range<usize>, access: Access) -> usize {
        self.store.missing(member, self.start + bytes.start..self.start + bytes.end, access)
    }

    pub(crate) fn bring_to(
        &self,
        member: &Member,
        bytes: Range<usize>,
        access: Access,
    ) -> Result<()> {
        let bytes = self.start + bytes.start..self.start + bytes.end;
        self.store.bring_to(&self.context, member, bytes, access)
    }

    /// Notes that a command may write the memory on its device.
    #[inline]
    pub(crate) fn note_write(&self) {
        self.store.written_back.forget();
    }

    /// Whether the runtime sees all that can write the bytes. Kernels reach a buffer with a device address
    /// unannounced, and the application its own memory.
    fn is_watched(&self) -> bool {
        let root = std::iter::successors(Some(self), |it| it.parent.as_deref()).last();
        root.is_some_and(|root| !root.properties.contains(&CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT))
            && self.store.given_address().is_none()
            && !self.context.has_separate_memories()
    }

    /// Notes that an unmapping gives the GPU the host's copy of these bytes.
    pub(crate) fn note_write_back(&self, bytes: Range<usize>) {
        if self.is_watched() {
            self.store.written_back.set(self.start + bytes.start..self.start + bytes.end);
        }
    }

    /// See [`ReadAhead::note_use`](read_ahead::ReadAhead::note_use).
    #[inline]
    pub(crate) fn note_use(&self, sequence: Sequence) {
        self.store.read_ahead.note_use(sequence);
    }

    /// See [`ReadAhead::reroute`](read_ahead::ReadAhead::reroute).
    pub(crate) fn reroute_read(
        &self,
        sequence: Sequence,
        read: CopyOp,
        bytes: Range<usize>,
    ) -> Option<(SmallVec<[Op; 1]>, read_ahead::Line)> {
        let (store, bytes) = (&self.store, self.start + bytes.start..self.start + bytes.end);
        self.is_watched().then(|| store.read_ahead.reroute(sequence, read, bytes, store.size))?
    }

    /// Whether a mapping of these bytes needs no download.
    pub(crate) fn take_written_back(&self, bytes: Range<usize>) -> bool {
        self.store.written_back.take(self.start + bytes.start..self.start + bytes.end)
    }

    pub(crate) fn overlaps(&self, here: Layout, other: &Self, there: Layout) -> bool {
        Arc::ptr_eq(&self.store, &other.store)
            && here.shifted(self.start).overlaps(there.shifted(other.start))
    }

    pub(crate) fn users(&self) -> &Users {
        &self.store.users
    }

    /// Called at the application's last release. If commands still use the object, their queues are
    /// watched, so that it is freed without further calls.
    pub fn released(self: Arc<Self>) {
        const WORTH_RECLAIMING: usize = 16 << 20;
        let mut lineage = std::iter::successors(Some(&self), |memory| memory.parent.as_ref());
        if Arc::strong_count(&self) > 1
            && (self.size >= WORTH_RECLAIMING
                || lineage.any(|memory| !memory.destructors.is_empty()))
        {
            self.users().queues().iter().for_each(|queue| queue.watch_all());
        }
    }
}
