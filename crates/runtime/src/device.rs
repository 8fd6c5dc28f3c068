//! What a back end implements.
//!
//! A [`Device`] is cheap to list. Each context opens it on first use, and gets an [`OpenDevice`]
//! that makes memory, kernels and [`Stream`]s. The runtime has checked every argument, and gives a
//! device only work that waits for nothing but that device.
//!
//! Ops name memory by plain addresses, so memory safety rests on promises in both directions. The
//! runtime's are those of [`Stream::submit`]. A back end's are those of the `unsafe` traits.

mod capabilities;
mod info;
mod op;

use std::any::Any;
use std::sync::Arc;

pub use self::capabilities::Capabilities;
pub use self::info::*;
pub(crate) use self::op::LocalBytes;
pub use self::op::*;
use crate::callback::Callback;
use crate::executable::Executable;
use crate::{Result, bail};

/// A device as the platform lists it.
///
/// # Safety
/// [`Self::info`] never changes, and is true of what [`Self::open`] returns. The runtime sizes launch
/// blocks and local memory by it, and passes any pointer to a device that claims
/// [`uses_host_memory`](DeviceInfo::uses_host_memory).
pub unsafe trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Nanoseconds on the host's clock, which is also the base of [`Stream::take_times`].
    fn now(&self) -> Result<u64>;

    /// Called at most once per context, unless it fails.
    fn open(&self) -> Result<Arc<dyn OpenDevice>>;

    /// Sub-devices with these numbers of compute units, if [`DeviceInfo::partitionable`].
    fn partition(&self, _units: &[u32]) -> Result<Vec<Arc<dyn Device>>> {
        bail!(CL_INVALID_VALUE, "the device cannot be partitioned")
    }
}

/// A device as one context uses it. A fault may end it; other contexts open their own.
///
/// # Safety
/// Each allocation has at least the size that was asked for, and overlaps no other. The runtime reads
/// and writes it directly if it is [`Placement::Shared`] or the device uses the host's memory, and
/// likewise the host's side of a mirrored one.
pub unsafe trait OpenDevice: Send + Sync {
    /// At least one byte, aligned to [`MAX_ALIGN`](ferrule_binary::abi::MAX_ALIGN). The content
    /// never comes from another process.
    fn allocate(&self, size: usize, placement: Placement) -> Result<Box<dyn Allocation>>;

    /// Device memory with ordinary host pages at the same address, for coarse-grained SVM. Only a
    /// [`CopyOp`] between the two [`Space`]s moves data from one to the other. With `None` the
    /// runtime uses [`Placement::Shared`].
    fn allocate_mirrored(&self, _size: usize) -> Result<Option<Box<dyn Allocation>>> {
        Ok(None)
    }

    /// Lets this device reach a [`Placement::Shared`] allocation of another device, at the same
    /// address, until the result is dropped.
    fn import(&self, shared: &dyn Allocation) -> Result<Box<dyn Any + Send + Sync>>;

    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// Called once per kernel of an executable. Machine code may wait until the first launch.
    fn load_kernel(
        &self,
        executable: &Arc<Executable>,
        index: usize,
    ) -> Result<Arc<dyn DeviceKernel>>;

    /// Prepares ops that will run many times, in order, through [`Op::Replay`]. With `None` the
    /// runtime submits the ops themselves each time.
    ///
    /// # Safety
    /// The ops are valid as [`Stream::submit`] requires, for as long as the result may be replayed.
    unsafe fn record(&self, _ops: &[Op]) -> Result<Option<Arc<dyn Any + Send + Sync>>> {
        Ok(None)
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Placement {
    /// Where kernels are fastest.
    Device,
    /// Coherent with the host, which reaches it at the same address.
    Shared,
}

/// Memory that is freed on drop. It may outlive the [`OpenDevice`] that made it.
///
/// # Safety
/// [`Self::address`] is always the same, and the memory stays there until the drop.
pub unsafe trait Allocation: Any + Send + Sync {
    fn address(&self) -> u64;
}

/// A kernel on one [`OpenDevice`].
pub trait DeviceKernel: Any + Send + Sync {
    fn limits(&self) -> Result<KernelLimits>;

    /// The local size for a launch that names none, within [`Self::limits`] and the device's
    /// `max_item_sizes`. With `uniform` it must divide `global`, which has no zero.
    fn suggest_local_size(&self, global: [u64; 3], uniform: bool) -> Result<[u32; 3]>;
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct KernelLimits {
    pub max_group_size: u32,
    pub preferred_multiple: u32,
    /// Work-items in a full sub-group.
    pub sub_group_size: u32,
}

/// An in-order timeline. Submissions take the points 1, 2, 3 and so on; reaching a point means that
/// its effects, and those of all earlier points, are visible to the host and to other streams.
///
/// A stream is dropped only when it is idle or has faulted, and may outlive its [`OpenDevice`].
///
/// # Safety
/// The runtime frees the memory of a point, or hands it back to the application, as soon as the stream
/// says that the point is over. So the device must not touch that memory once [`Self::submit`] has
/// returned an error or [`Submitted::Done`], once [`Self::reached`] has come to the point, or once
/// [`Self::fault`] is `Some`. A copy or a fill touches only the bytes that its op names.
pub unsafe trait Stream: Any + Send + Sync {
    /// Takes the work, and may hold it back until [`Self::flush`] or [`Self::wait`]. After an error
    /// nothing was taken, and the point is offered again.
    ///
    /// # Safety
    /// - The point follows the last one that was taken, and no other call of this method on the stream
    ///   is in progress. Calls of the other methods may be.
    /// - Every address in the ops lies in the [`Space`] that it names, with all its rows, and the
    ///   memory stays valid until the point is reached or the stream has faulted.
    /// - Kernels, recordings and awaited streams come from this stream's [`OpenDevice`].
    /// - Each launch's block suits its kernel, and what the [`Launch`] claims of it is true.
    /// - Kernels and native functions have no undefined behaviour with these arguments. Only the
    ///   application can promise that.
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted>;

    /// Makes all that was submitted complete without further calls.
    fn flush(&self);

    /// The last point reached. Never blocks.
    fn reached(&self) -> u64;

    /// Flushes, and returns once `point` is reached or the stream has faulted. Many threads may
    /// wait at once.
    fn wait(&self, point: u64);

    /// Why no point after [`Self::reached`] will ever be reached. Once this is `Some`, the device
    /// touches none of the memory of those points.
    fn fault(&self) -> Option<crate::Error>;

    /// When a reached, timed point started and ended. Asked once for each, in rising order.
    fn take_times(&self, point: u64) -> (u64, u64);

    /// Why the work of a reached point failed, although the stream goes on. Asked once for each.
    ///
    /// Such a failure also cancels the points that wait for it, and the stream's own that are
    /// submitted before it is asked for. Those fail with
    /// `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST`, but for the first on each stream.
    fn take_failure(&self, _point: u64) -> Option<crate::Error> {
        None
    }

    /// Whether [`Self::take_failure`] gives, or gave, an error for this reached point.
    fn has_failed(&self, _point: u64) -> bool {
        false
    }

    /// Without alarms, a thread of the runtime waits for the stream or polls it.
    fn alarms(&self) -> Option<&dyn Alarms> {
        None
    }
}

pub trait Alarms {
    /// Calls `callback` once a flushed point is reached. That may happen on any thread, with any of
    /// the device's locks held.
    fn set(&self, point: u64, callback: Callback);
}

pub struct Submission<'a> {
    pub point: u64,
    /// They run in order. A marker has none.
    pub ops: &'a [Op],
    /// Points of the same [`OpenDevice`]'s other streams that must be reached first. Those streams
    /// have been flushed.
    pub waits: &'a [(&'a dyn Stream, u64)],
    /// Whether [`Stream::take_times`] will be asked.
    pub timed: bool,
    /// The caller goes on to [`Stream::wait`] for this point.
    pub awaited: bool,
    /// No event or output tells of the point before. So that one may count as reached only with this one.
    pub follows_unseen: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Submitted {
    /// The point has been reached already.
    Done,
    Pending,
}
