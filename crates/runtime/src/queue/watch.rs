//! Retires commands that the application does not wait for, although something depends on their end.

use std::sync::Arc;

use super::{Place, Queue};
use crate::background::{self, Awaited};
use crate::process;

/// The next point of a lane that somebody could care about.
struct Watch {
    queue: Arc<Queue>,
    place: Place,
}

impl Queue {
    /// Has the lane run, and be retired, up to `place`.
    pub(crate) fn watch(self: &Arc<Self>, place: Place) {
        let mut order = self.order.lock();
        let records = &mut order.lanes[place.lane];
        records.watched_until = records.watched_until.max(place.point);
        let watched_in = std::mem::replace(&mut records.watched_in, process::generation());
        drop(order);
        if watched_in != process::generation() {
            self.watch_next(place.lane);
        }
    }

    fn watch_next(self: &Arc<Self>, lane: usize) {
        let Some(point) = self.order.lock().lanes[lane].next_to_watch() else { return };
        let watch = Box::new(Watch { queue: self.clone(), place: Place { lane, point } });
        if watch.has_ended() {
            return background::run_brief(Box::new(|| watch.resume()));
        }
        let stream = self.stream(watch.place);
        stream.flush();
        match stream.alarms() {
            Some(alarms) => {
                alarms.set(point, Box::new(|| background::run_brief(Box::new(|| watch.resume()))))
            }
            None => background::await_end(watch),
        }
    }
}

impl Awaited for Watch {
    fn has_ended(&self) -> bool {
        let stream = self.queue.stream(self.place);
        self.queue.member().check_usable().is_err()
            || stream.reached() >= self.place.point
            || stream.fault().is_some()
    }

    fn block(&self) {
        self.queue.stream(self.place).wait(self.place.point);
    }

    fn resume(self: Box<Self>) {
        self.queue.retire();
        self.queue.watch_next(self.place.lane);
    }
}
