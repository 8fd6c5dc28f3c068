//! When each timed point of a stream started and ended.

use std::collections::VecDeque;

use ferrule_runtime::Result;
use ferrule_runtime::sync::Mutex;

use crate::connection::Connection;
use crate::connection::clock::Clocks;
use crate::connection::timeline::{Fence, Timeline};

#[derive(Default)]
pub struct Profile(Mutex<Records>);

#[derive(Default)]
struct Records {
    points: VecDeque<(u64, Times)>,
    /// Keeps the times in order when the clocks are calibrated anew.
    latest: u64,
}

enum Times {
    Host([u64; 2]),
    /// Each gets a timestamp with its point 1.
    Gpu([Timeline; 2]),
}

impl Profile {
    pub fn add_host_times(&self, point: u64, times: [u64; 2]) {
        self.0.lock().points.push_back((point, Times::Host(times)));
    }

    /// Returns the fences that the GPU must stamp at the point's start and end.
    pub fn add_stamps(&self, point: u64, connection: &Connection) -> Result<[Fence; 2]> {
        let timelines = [connection.timeline()?, connection.timeline()?];
        let stamps = timelines.each_ref().map(Timeline::promise_next);
        self.0.lock().points.push_back((point, Times::Gpu(timelines)));
        Ok(stamps)
    }

    /// Undoes [`Self::add_stamps`] for a point that the GPU did not get.
    pub fn withdraw_stamps(&self) {
        if let Some((_, Times::Gpu(unused))) = self.0.lock().points.pop_back() {
            unused.iter().for_each(|timeline| _ = timeline.promise(0));
        }
    }

    /// Notes that a point has only now ended, and perhaps when it really started.
    pub fn end_now(&self, point: u64, start: Option<u64>, clocks: &Clocks) {
        let mut records = self.0.lock();
        let index = records.points.binary_search_by_key(&point, |record| record.0).ok();
        if let Some((_, times)) = index.map(|index| &mut records.points[index])
            && let Times::Gpu([first, _]) = times
        {
            let start = start.unwrap_or_else(|| clocks.to_host([first.at(1).timestamp()])[0]);
            *times = Times::Host([start, clocks.now()]);
        }
    }

    /// The times of a point on the host's clock. It forgets them, and those of earlier points.
    pub fn take(&self, point: u64, clocks: &Clocks) -> (u64, u64) {
        let mut records = self.0.lock();
        let mut times = [0; 2];
        while let Some((_, record)) = records.points.pop_front_if(|record| record.0 <= point) {
            times = match record {
                Times::Host(times) => times,
                Times::Gpu(stamps) => {
                    clocks.to_host(stamps.each_ref().map(|stamp| stamp.at(1).timestamp()))
                }
            };
        }
        let start = times[0].max(records.latest);
        records.latest = start + times[1].saturating_sub(times[0]);
        (start, records.latest)
    }
}
