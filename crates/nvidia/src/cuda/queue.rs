//! CUDA's streams, here called queues, and their events.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::{
    CUDA_MEMCPY2D, CUevent_flags, CUevent_st, CUmemorytype, CUstream, CUstream_flags, CUstream_st,
};
use ferrule_runtime::Result;
use ferrule_runtime::device::CopyOp;

use super::call::{Handle, Status};
use super::context::{Context, Current};

pub struct Queue {
    handle: Handle<CUstream_st>,
    context: Arc<Context>,
}

/// It goes back to its context's pool on drop.
pub struct Event {
    handle: Handle<CUevent_st>,
    is_timed: bool,
    context: Arc<Context>,
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Status<Self> {
        let (_current, flags) = (context.enter()?, CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the context is current.
        let handle = Handle(unsafe { cuda_value!(cuStreamCreate(flags as u32)) }?);
        Ok(Self { handle, context: context.clone() })
    }

    pub fn handle(&self) -> CUstream {
        self.handle.0
    }

    /// An event that follows all the work so far.
    pub fn record(&self, _: &Current, is_timed: bool) -> Status<Event> {
        let flags = if is_timed { 0 } else { CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        let idle = self.context.idle_events[usize::from(is_timed)].lock().pop();
        // SAFETY: the context is current, and the handles are its own.
        unsafe {
            let handle = idle.map_or_else(|| cuda_value!(cuEventCreate(flags)).map(Handle), Ok)?;
            let event = Event { handle, is_timed, context: self.context.clone() };
            cuda!(cuEventRecord(event.handle.0, self.handle.0)).map(|()| event)
        }
    }

    /// Whether all its work is complete. Never true once the context is lost.
    pub fn is_idle(&self) -> bool {
        // SAFETY: the handle is live.
        self.context.is_ready(|| unsafe { cuda!(cuStreamQuery(self.handle.0)) })
    }

    /// Makes later work wait for an event. That may then be recorded again.
    pub fn follow(&self, _: &Current, event: &Event) -> Status {
        // SAFETY: both handles are live.
        unsafe { cuda!(cuStreamWaitEvent(self.handle.0, event.handle.0, 0)) }
    }

    /// Writes a word once all earlier work is complete, and the host sees its results.
    ///
    /// # Safety
    /// The GPU reaches the word, and it stays valid until then.
    pub unsafe fn write(&self, address: u64, value: u32) -> Status {
        let _current = self.context.enter()?;
        // SAFETY: the caller vouches for the word.
        unsafe { cuda!(cuStreamWriteValue32_v2(self.handle.0, address, value, 0)) }
    }

    /// Starts the copy of one slice.
    ///
    /// # Safety
    /// The GPU reaches both sides, and they stay valid until the copy has ended.
    pub unsafe fn copy(&self, _: &Current, CopyOp { from, to, extent }: CopyOp) -> Status {
        let [width, height, _] = extent;
        if height == 1 {
            // SAFETY: the caller vouches for both sides.
            return unsafe { cuda!(cuMemcpyAsync(to.address, from.address, width, self.handle.0)) };
        }
        let rows = CUDA_MEMCPY2D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcDevice: from.address,
            srcPitch: from.row_pitch,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstDevice: to.address,
            dstPitch: to.row_pitch,
            WidthInBytes: width,
            Height: height,
            srcXInBytes: 0,
            srcY: 0,
            srcHost: null(),
            srcArray: null_mut(),
            dstXInBytes: 0,
            dstY: 0,
            dstHost: null_mut(),
            dstArray: null_mut(),
        };
        // SAFETY: likewise.
        unsafe { cuda!(cuMemcpy2DAsync_v2(&raw const rows, self.handle.0)) }
    }

    /// Lets `issue` add work. If it fails, the queue is idle before the memory of that work can be freed.
    pub fn add<T>(&self, issue: impl FnOnce(&Current) -> Status<T>) -> Result<T> {
        let current = self.context.enter().map_err(|failure| self.context.lose(failure))?;
        issue(&current).map_err(|failure| {
            // SAFETY: the handle is live.
            match unsafe { cuda!(cuStreamSynchronize(self.handle.0)) } {
                Ok(()) => failure.into(),
                Err(fault) => self.context.lose(fault),
            }
        })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        self.context.release(|| unsafe { cuda!(cuStreamDestroy_v2(self.handle.0)) });
    }
}

impl Event {
    /// Never true once the context is lost.
    pub fn is_reached(&self) -> bool {
        // SAFETY: the handle is live.
        self.context.is_ready(|| unsafe { cuda!(cuEventQuery(self.handle.0)) })
    }

    pub fn wait(&self) -> Result<()> {
        self.context.wait(|| self.is_reached())
    }

    /// Both are timed and reached.
    pub fn nanoseconds_since(&self, earlier: &Self) -> u64 {
        // SAFETY: both handles are live.
        let elapsed = |_current: Current| unsafe {
            cuda_value!(cuEventElapsedTime(earlier.handle.0, self.handle.0))
        };
        self.context.enter().and_then(elapsed).map_or(0, |millis| (f64::from(millis) * 1e6) as u64)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.context.idle_events[usize::from(self.is_timed)].lock().push(Handle(self.handle.0));
    }
}
