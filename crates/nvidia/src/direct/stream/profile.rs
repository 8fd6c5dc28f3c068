//! When each timed point of a stream started and ended.

use std::collections::VecDeque;

use ferrule_runtime::Result;
use ferrule_runtime::sync::Mutex;

use crate::direct::connection::Connection;
use crate::direct::connection::clock::Clocks;
use crate::direct::connection::timeline::{Fence, Timeline};

#[derive(Default)]
pub struct Profile(Mutex<VecDeque<(u64, Times)>>);

enum Times {
    Host([u64; 2]),
    /// Each gets a timestamp with its point 1.
    Gpu([Timeline; 2]),
}

impl Profile {
    pub fn add_host_times(&self, point: u64, times: [u64; 2]) {
        self.0.lock().push_back((point, Times::Host(times)));
    }

    /// Returns the fences that the GPU must stamp at the point's start and end.
    pub fn add_stamps(&self, point: u64, connection: &Connection) -> Result<[Fence; 2]> {
        let timelines = [connection.timeline()?, connection.timeline()?];
        let stamps = timelines.each_ref().map(Timeline::promise_next);
        self.0.lock().push_back((point, Times::Gpu(timelines)));
        Ok(stamps)
    }

    /// Undoes [`Self::add_stamps`] for a point that the GPU did not get.
    pub fn withdraw_stamps(&self) {
        if let Some((_, Times::Gpu(unused))) = self.0.lock().pop_back() {
            unused.iter().for_each(|timeline| _ = timeline.promise(0));
        }
    }

    /// Notes that a point has only now ended, and perhaps when it really started.
    pub fn end_now(&self, point: u64, start: Option<u64>, clocks: &Clocks) {
        let mut records = self.0.lock();
        let index = records.binary_search_by_key(&point, |record| record.0).ok();
        if let Some((_, times)) = index.map(|index| &mut records[index])
            && let Times::Gpu([first, _]) = times
        {
            let start = start.unwrap_or_else(|| clocks.to_host([first.at(1).timestamp()])[0]);
            *times = Times::Host([start, clocks.now()]);
        }
    }

    /// The times of a point on the host's clock. It forgets them, and those of earlier points.
    pub fn take(&self, point: u64, clocks: &Clocks) -> [u64; 2] {
        let mut records = self.0.lock();
        let mut times = [0; 2];
        while let Some((_, record)) = records.pop_front_if(|record| record.0 <= point) {
            times = match record {
                Times::Host(times) => times,
                Times::Gpu(stamps) => {
                    clocks.to_host(stamps.each_ref().map(|stamp| stamp.at(1).timestamp()))
                }
            };
        }
        times
    }
}
