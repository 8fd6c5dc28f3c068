//! Retires commands that the application does not wait for, although something depends on their end.

use std::sync::Arc;

use super::{Queue, StreamPosition};
use crate::background::{self, Awaited};
use crate::process;

/// A point of a stream at which commands are to be retired.
struct Watch {
    queue: Arc<Queue>,
    position: StreamPosition,
}

impl Queue {
    /// Has the stream run, and be retired, up to `position`.
    pub(crate) fn watch(self: &Arc<Self>, position: StreamPosition) {
        let mut state = self.state.lock();
        let records = &mut state.streams[position.stream_index];
        records.watched_until = records.watched_until.max(position.point);
        let watched_in = std::mem::replace(&mut records.watched_in, process::generation());
        drop(state);
        if watched_in != process::generation() {
            self.watch_next(position.stream_index);
        }
    }

    fn watch_next(self: &Arc<Self>, stream_index: usize) {
        let Some(point) = self.state.lock().streams[stream_index].next_to_watch() else { return };
        let watch = Box::new(Watch {
            queue: self.clone(),
            position: StreamPosition { stream_index, point },
        });
        if watch.has_ended() {
            return background::run_brief(Box::new(|| watch.resume()));
        }
        let stream = self.stream(watch.position);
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
        let stream = self.queue.stream(self.position);
        self.queue.member().check_usable().is_err()
            || stream.reached() >= self.position.point
            || stream.fault().is_some()
    }

    fn block(&self) {
        self.queue.stream(self.position).wait(self.position.point);
    }

    fn resume(self: Box<Self>) {
        self.queue.retire();
        self.queue.watch_next(self.position.stream_index);
    }
}
