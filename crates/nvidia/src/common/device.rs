//! A GPU as the runtime sees it.

use std::any::Any;
use std::sync::Arc;

use ferrule_kmd::Clock;
use ferrule_runtime::device::*;
use ferrule_runtime::process::PerProcess;
use ferrule_runtime::program::Executable;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Result, bail, error};

use super::chip::Chip;
use super::encoder::Encoder;
use super::heap::{Buffer, Pooled};
use super::heaps::Heaps;
use super::kernel::{Kernel, Loader};
use super::stream::GpuStream;
use super::unforked::Unforked;

/// All that the contexts of one process share on a GPU, from the first use until a fault.
///
/// # Safety
/// Buffers come from [`Self::heaps`], whose blocks are memory of the kind that was asked for.
pub unsafe trait OpenGpu: Send + Sync + 'static {
    type Block: Pooled;
    type Loader: Loader;
    type Encoder: Encoder;
    /// An [`Op::Replay`] holds one as an [`Unforked`].
    type Recording: Send + Sync + 'static;

    /// Fails once the GPU has stopped working for this session.
    fn check(&self) -> Result<()>;

    fn heaps(&self) -> &Heaps<Self::Block>;

    fn allocate(&self, bytes: usize, placement: Placement) -> Result<Buffer<Self::Block>>;

    /// See [`OpenDevice::allocate_mirrored`].
    fn allocate_mirrored(&self, bytes: usize) -> Result<Option<Buffer<Self::Block>>>;

    /// The GPU reaches another's pinned buffer for as long as the result lives.
    fn import(&self, shared: &Buffer<Self::Block>) -> Result<Arc<Self::Block>>;

    fn loader(&self) -> &Arc<Self::Loader>;

    fn new_encoder(self: &Arc<Self>) -> Result<Self::Encoder>;

    /// No op names host memory, and there is at least one.
    fn record(&self, ops: &[Op]) -> Result<Option<Self::Recording>>;
}

pub struct NvidiaDevice<S> {
    info: DeviceInfo,
    clock: Arc<dyn Clock>,
    open: Box<dyn Fn() -> Result<S> + Send + Sync>,
    /// Contexts share a session, which outlives them because it is slow to open.
    session: PerProcess<Mutex<Option<Arc<S>>>>,
}

impl<S: OpenGpu> NvidiaDevice<S> {
    pub fn new(
        chip: &Chip,
        clock: Arc<dyn Clock>,
        open: impl Fn() -> Result<S> + Send + Sync + 'static,
    ) -> Self {
        Self { info: chip.info(), clock, open: Box::new(open), session: PerProcess::new() }
    }
}

// SAFETY: the description is fixed, and claims no access to the host's memory.
unsafe impl<S: OpenGpu> Device for NvidiaDevice<S> {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn now(&self) -> Result<u64> {
        let failure = |errno| error!(CL_OUT_OF_RESOURCES, "cannot read the clock: {errno}");
        self.clock.now().map_err(failure)
    }

    fn open(&self) -> Result<Arc<dyn OpenDevice>> {
        let mut current = self.session.get(Mutex::default).lock();
        let session = match current.take().filter(|session| session.check().is_ok()) {
            Some(session) => session,
            None => Arc::new((self.open)()?),
        };
        Ok(Arc::new(Unforked::new(SessionHandle(current.insert(session).clone()))))
    }
}

/// One context's use of a session.
struct SessionHandle<S: OpenGpu>(Arc<S>);

impl<S: OpenGpu> Drop for SessionHandle<S> {
    fn drop(&mut self) {
        self.0.heaps().trim();
    }
}

// SAFETY: a buffer keeps its address and its memory until it is dropped.
unsafe impl<B: Pooled> Allocation for Unforked<Buffer<B>> {
    fn address(&self) -> u64 {
        Buffer::address(self)
    }
}

// SAFETY: the heaps give each buffer a range of its own.
unsafe impl<S: OpenGpu> OpenDevice for Unforked<SessionHandle<S>> {
    fn allocate(&self, size: usize, placement: Placement) -> Result<Box<dyn Allocation>> {
        self.0.check()?;
        Ok(Box::new(Unforked::new(self.0.allocate(size, placement)?)))
    }

    fn allocate_mirrored(&self, size: usize) -> Result<Option<Box<dyn Allocation>>> {
        self.0.check()?;
        Ok(self.0.allocate_mirrored(size)?.map(|buffer| Box::new(Unforked::new(buffer)) as _))
    }

    fn import(&self, shared: &dyn Allocation) -> Result<Box<dyn Any + Send + Sync>> {
        let Some(buffer) = (shared as &dyn Any).downcast_ref::<Unforked<Buffer<S::Block>>>() else {
            bail!(
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                "GPUs share memory only if they take one path; FERRULE_GPU=cuda gives all the same"
            );
        };
        Ok(Box::new(Unforked::new(self.0.import(buffer)?)))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.0.check()?;
        Ok(Box::new(GpuStream::new(self.0.new_encoder()?)))
    }

    fn load_kernel(
        &self,
        executable: &Arc<Executable>,
        index: usize,
    ) -> Result<Arc<dyn DeviceKernel>> {
        Ok(Arc::new(Unforked::new(Kernel::new(self.0.loader(), executable, index))))
    }

    unsafe fn record(&self, ops: &[Op]) -> Result<Option<Arc<dyn Any + Send + Sync>>> {
        self.0.check()?;
        if ops.is_empty() || ops.iter().any(|op| matches!(op, Op::Copy(op) if op.involves_host())) {
            return Ok(None);
        }
        Ok(self.0.record(ops)?.map(|recording| Arc::new(Unforked::new(recording)) as _))
    }
}
