//! Puts the times of events on the host's clock. libcuda tells only how far apart two events are.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ferrule_kmd::Clock;
use ferrule_runtime::Result;
use ferrule_runtime::sync::Mutex;

use super::context::Context;
use super::queue::{Event, Queue};

/// Distances are floats, and the clocks drift apart by some microseconds a second.
const ANCHOR_LASTS_NS: u64 = 200_000_000;

/// An anchor that comes later than this was held up by other work, and is of no use.
const LONGEST_DELAY: Duration = Duration::from_micros(100);

/// An event whose time on the host is known.
pub struct Anchor {
    event: Event,
    host: u64,
}

pub struct Clocks {
    host: Arc<dyn Clock>,
    queue: Queue,
    /// With the time of the last try for a new one.
    anchor: Mutex<(Arc<Anchor>, u64)>,
}

impl Anchor {
    /// `event` is timed, reached, and was recorded after the anchor.
    pub fn time_of(&self, event: &Event) -> u64 {
        self.host + event.nanoseconds_since(&self.event)
    }
}

impl Clocks {
    pub fn new(host: Arc<dyn Clock>, context: &Arc<Context>) -> Result<Self> {
        let queue = Queue::new(context)?;
        let event = queue.add(|current| queue.record(current, true))?;
        event.wait()?;
        let anchor = Arc::new(Anchor { event, host: host.now().unwrap_or(0) });
        Ok(Self { host, queue, anchor: Mutex::new((anchor, 0)) })
    }

    /// 0 if the clock fails.
    pub fn now(&self) -> u64 {
        self.host.now().unwrap_or(0)
    }

    pub fn anchor(&self) -> Arc<Anchor> {
        let (mut latest, now) = (self.anchor.lock(), self.now());
        if now > latest.1 + ANCHOR_LASTS_NS {
            *latest = (self.new_anchor().map_or_else(|| latest.0.clone(), Arc::new), now);
        }
        latest.0.clone()
    }

    fn new_anchor(&self) -> Option<Anchor> {
        let (start, before) = (Instant::now(), self.now());
        let event = self.queue.add(|current| self.queue.record(current, true)).ok()?;
        while start.elapsed() < LONGEST_DELAY {
            if event.is_reached() {
                return Some(Anchor { event, host: before.midpoint(self.now()) });
            }
        }
        None
    }
}
