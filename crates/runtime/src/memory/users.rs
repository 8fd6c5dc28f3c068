//! The queues in which commands on a piece of memory may still be waiting.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::queue::Queue;
use crate::sync::Mutex;

#[derive(Default)]
pub(crate) struct Users {
    /// The address of a queue in the list, which spares its further commands the lock; or 0.
    latest: AtomicUsize,
    /// By address, which the weak reference keeps from being reused.
    queues: Mutex<HashMap<usize, Weak<Queue>>>,
}

impl Users {
    /// Returns false only if the queue was in the list already.
    #[inline]
    pub fn add(&self, queue: &Arc<Queue>) -> bool {
        let address = Arc::as_ptr(queue).addr();
        if self.latest.load(Relaxed) == address {
            return false;
        }
        let mut queues = self.queues.lock();
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
            let live = queues.len();
            queues.reserve(live);
        }
        queues.entry(address).or_insert_with(|| Arc::downgrade(queue));
        self.latest.store(address, Relaxed);
        true
    }

    pub fn queues(&self) -> Vec<Arc<Queue>> {
        self.queues.lock().values().filter_map(Weak::upgrade).collect()
    }
}
