//! Queues on a device. They only stand for the right to enqueue: [`super`] keeps the
//! commands of each launch together, whichever queue they name.

use std::sync::Arc;

use crate::cl::*;
use crate::context::{Context, Member};
use crate::platform::LogicalDevice;
use crate::queue::{Queue, SUPPORTED_PROPERTIES};
use crate::{Result, ensure};

pub const PREFERRED_SIZE: u32 = 16 << 20;
/// Every queue has this much room, whatever size it was given.
pub const MAX_SIZE: u32 = 256 << 20;
pub const MAX_QUEUES: u32 = 1024;
pub const MAX_EVENTS: u32 = 1 << 20;

impl Queue {
    /// With `CL_QUEUE_ON_DEVICE_DEFAULT`, this is the device's default queue if it has one.
    pub fn on_device(
        context: &Arc<Context>,
        device: &LogicalDevice,
        properties: u64,
        property_list: Vec<u64>,
        size: Option<u64>,
    ) -> Result<Arc<Self>> {
        let member = context.member(device)?;
        let known = SUPPORTED_PROPERTIES | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
        ensure!(
            properties & !known == 0,
            CL_INVALID_VALUE,
            "{properties:#x} are not queue properties"
        );
        let is_able = device.capabilities().has_device_enqueue();
        ensure!(is_able, CL_INVALID_QUEUE_PROPERTIES, "the device has no queues of its own");
        let is_out_of_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        ensure!(is_out_of_order, CL_INVALID_VALUE, "a queue on a device is out of order");
        let size = size.unwrap_or(PREFERRED_SIZE.into());
        ensure!(size <= MAX_SIZE.into(), CL_INVALID_VALUE, "a queue has at most {MAX_SIZE} bytes");

        let create = || Self::create(context, member, properties, property_list, Some(size as u32));
        if properties & CL_QUEUE_ON_DEVICE_DEFAULT == 0 {
            return Ok(create());
        }
        let mut default = member.default_queue.lock();
        let queue = default.upgrade().unwrap_or_else(create);
        *default = Arc::downgrade(&queue);
        Ok(queue)
    }

    pub fn check_on_host(&self) -> Result<()> {
        ensure!(
            self.size_on_device.is_none(),
            CL_INVALID_COMMAND_QUEUE,
            "only kernels can use this queue"
        );
        Ok(())
    }

    /// What kernels know the queue by. It is never 0.
    pub(crate) fn number(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }
}

impl Member {
    pub fn default_queue(&self) -> Option<Arc<Queue>> {
        self.default_queue.lock().upgrade()
    }

    pub fn check_device_enqueue(&self) -> Result<()> {
        let is_able = self.device.capabilities().has_device_enqueue();
        ensure!(is_able, CL_INVALID_OPERATION, "the device has no queues of its own");
        Ok(())
    }

    pub fn set_default_queue(&self, queue: &Arc<Queue>) -> Result<()> {
        let is_own = queue.size_on_device.is_some() && std::ptr::eq(queue.member(), self);
        ensure!(is_own, CL_INVALID_COMMAND_QUEUE, "the queue is not one on this device");
        *self.default_queue.lock() = Arc::downgrade(queue);
        Ok(())
    }
}
