//! Queues, launches and events.

use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use opencl_sys::*;

use crate::loader::owned_handle;
use crate::{Context, Kernel, call, create};

owned_handle!(pub Queue, clReleaseCommandQueue);
owned_handle!(pub Event, clReleaseEvent);

impl Context {
    pub fn queue(&self, properties: cl_command_queue_properties) -> Result<Queue> {
        // SAFETY: the handles are live.
        unsafe { create!(clCreateCommandQueue(self.raw(), self.device.raw(), properties)) }
            .map(Queue)
    }
}

impl Queue {
    /// An empty `local` leaves the size of a group to the driver.
    pub fn launch(&self, kernel: &Kernel, global: &[usize], local: &[usize]) -> Result<()> {
        self.enqueue(kernel, global, local, None, None)
    }

    pub fn launch_after(
        &self,
        kernel: &Kernel,
        global: &[usize],
        after: Option<&Event>,
    ) -> Result<Event> {
        let mut event = null_mut();
        self.enqueue(kernel, global, &[], after, Some(&mut event))?;
        Ok(Event(event))
    }

    fn enqueue(
        &self,
        kernel: &Kernel,
        global: &[usize],
        local: &[usize],
        after: Option<&Event>,
        done: Option<&mut cl_event>,
    ) -> Result<()> {
        ensure!(local.is_empty() || local.len() == global.len(), "the sizes differ in rank");
        let (rank, local) =
            (global.len() as u32, if local.is_empty() { null() } else { local.as_ptr() });
        let (count, waits) = after.map_or((0, null()), |event| (1, &raw const event.0));
        let done = done.map_or(null_mut(), std::ptr::from_mut);
        // SAFETY: the handles are live, and each list is null or as long as its count.
        unsafe {
            call!(clEnqueueNDRangeKernel(
                self.0,
                kernel.0,
                rank,
                null(),
                global.as_ptr(),
                local,
                count,
                waits,
                done
            ))
        }
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFlush(self.0)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.0)) }
    }
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the list holds one live event.
        unsafe { call!(clWaitForEvents(1, &self.0)) }
    }
}
