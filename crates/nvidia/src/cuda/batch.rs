//! Holds back the launches of a *burst*, which come more quickly than libcuda takes them. To change a graph's nodes
//! and run that takes a third of the time.

use std::sync::Arc;

use super::call::Status;
use super::context::{Context, Current};
use super::graph::Graph;
use super::program::Launch;
use super::queue::Queue;

/// The graphs' lengths.
const LENGTHS: [usize; 5] = [3, 4, 8, 16, 32];

/// A burst's first batch has this many launches, and each later one as many as went before it.
const FIRST_LENGTH: usize = 4;

/// So many launches start at once if the last burst was too short for a graph, since this one may be too.
const LEADERS: usize = 2;

/// Making the graphs takes about as long as so many launches.
const WARM_UP: usize = 64;

#[derive(Default)]
pub struct Batch {
    held: Vec<Launch>,
    /// How many launches of this burst libcuda has.
    given: usize,
    was_last_long: bool,
    /// How many launches could have been held back, up to [`WARM_UP`].
    candidates: usize,
    graphs: [Option<Graph>; LENGTHS.len()],
}

impl Batch {
    /// Counts a launch that nothing needs to see the start or the end of, and returns whether to hold it.
    pub fn wants(&mut self, launch: &Launch) -> bool {
        let follows = (self.was_last_long || self.given >= LEADERS) && launch.has_precedent();
        if follows && self.candidates >= WARM_UP {
            return true;
        }
        self.candidates += usize::from(follows);
        self.given += 1;
        false
    }

    /// None is held back.
    pub fn end_burst(&mut self) {
        if self.given > 0 {
            self.was_last_long = std::mem::take(&mut self.given) >= LENGTHS[0];
        }
    }

    /// Returns whether it is time to [start](Self::start) them.
    pub fn hold(&mut self, launch: Launch) -> bool {
        self.held.push(launch);
        let length = self.given.next_power_of_two().clamp(FIRST_LENGTH, LENGTHS[LENGTHS.len() - 1]);
        self.held.len() >= length
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// None is held afterwards, whatever the outcome.
    ///
    /// # Safety
    /// As for [`Launch::start`].
    pub unsafe fn start(
        &mut self,
        context: &Arc<Context>,
        current: &Current,
        queue: &Queue,
    ) -> Status {
        self.given += self.held.len();
        let held = self.held.drain(..);
        let mut rest = held.as_slice();
        for (length, graph) in LENGTHS.into_iter().zip(&mut self.graphs).rev() {
            let Some((launches, later)) = rest.split_at_checked(length) else { continue };
            let is_ready = match graph {
                Some(graph) => graph.update(current, launches),
                None => Graph::new(context, launches.to_vec()).map(|new| *graph = Some(new)),
            };
            if let (Ok(()), Some(graph)) = (is_ready, graph) {
                // SAFETY: the caller vouches for the memory.
                unsafe { graph.start(current, queue) }?;
                rest = later;
            }
        }
        // SAFETY: likewise.
        rest.iter().try_for_each(|launch| unsafe { launch.start(current, queue) })
    }
}
