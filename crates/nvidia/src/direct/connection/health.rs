//! Notices that the GPU has stopped working for a connection, and then stops all the rest of its work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ferrule_kmd::nvidia::Channel;
use ferrule_runtime::sync::Mutex;
use ferrule_runtime::{Error, Result, error};

use crate::direct::memory::Block;

pub const MAX_CHANNELS: usize = 6;

/// A lost GPU writes no notifier, so the module is asked this often while work is awaited.
const PROBE_PERIOD: Duration = Duration::from_secs(1);

/// A channel of the kernel module, and the memory of its ring, which is dropped after it.
pub struct HardwareChannel {
    pub channel: Channel,
    pub _ring_memory: Arc<Block>,
}

#[derive(Default)]
pub struct Health {
    /// Waits read them without a lock.
    channels: [OnceLock<Arc<HardwareChannel>>; MAX_CHANNELS],
    adding: Mutex<()>,
    next_probe: AtomicU64,
    failure: OnceLock<Error>,
}

impl Health {
    pub fn watch(&self, channel: &Arc<HardwareChannel>) {
        let _one_at_a_time = self.adding.lock();
        let free = self.channels.iter().find(|slot| slot.get().is_none());
        free.expect("there is a slot for each channel").get_or_init(|| channel.clone());
    }

    fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.channels.iter().map_while(OnceLock::get).map(|it| &it.channel)
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some() || self.channels().any(|channel| channel.fault().is_some())
    }

    /// After an error the GPU touches none of the connection's memory.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.has_failed() { Err(self.fail(|| self.describe_fault())) } else { Ok(()) }
    }

    /// Asks whether the GPU is lost, if that is due at the host's time `now`.
    pub fn probe(&self, now: u64) {
        let due = self.next_probe.load(Relaxed);
        let next = now + PROBE_PERIOD.as_nanos() as u64;
        if now < due || self.next_probe.compare_exchange(due, next, Relaxed, Relaxed).is_err() {
            return;
        }
        // The first call only starts the period: most work is over long before that ends.
        if due == 0 {
            return;
        }
        let answer = self.channels().next().map(|channel| channel.check_preemption());
        if let Some(cause) = answer.and_then(|it| it.err()).filter(|cause| cause.is_gpu_lost()) {
            self.fail(|| format!("the GPU is lost, and needs a reset: {cause}"));
        }
    }

    /// The first cause stands.
    #[cold]
    pub fn fail(&self, cause: impl FnOnce() -> String) -> Error {
        let stop = || {
            let cause = cause();
            // A fault stops only its own group, and the others' memory is about to be freed.
            self.channels().for_each(|channel| channel.stop());
            error!(CL_OUT_OF_RESOURCES, "{cause}")
        };
        self.failure.get_or_init(stop).clone()
    }

    fn describe_fault(&self) -> String {
        let fault = self.channels().find_map(|channel| channel.fault());
        let fault = fault.expect("a notifier stays set");
        let access = self.channels().find_map(|channel| channel.memory_fault());
        let access = access.map(|(address, kind)| format!(": {kind} at {address:#x}"));
        format!(
            "the GPU stopped, because {fault}{}; a new context will work",
            access.unwrap_or_default()
        )
    }
}
