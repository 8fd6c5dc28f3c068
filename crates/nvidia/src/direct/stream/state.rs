//! What all the layers of a stream share, and its access to the scheduler.

use std::sync::{Arc, OnceLock};

use ferrule_runtime::{Error, Result};

use super::halt::Halt;
use super::profile::Profile;
use crate::direct::connection::Connection;
use crate::direct::connection::timeline::{Fence, Timeline};
use crate::direct::scheduler::Affinity;
use crate::direct::session::Session;

pub struct StreamState {
    pub timeline: Timeline,
    pub affinity: Affinity,
    pub profile: Profile,
    /// Made by the stream's first launch that polls.
    halt: OnceLock<Halt>,
    failure: OnceLock<Error>,
    pub session: Arc<Session>,
}

impl StreamState {
    pub fn new(session: &Arc<Session>) -> Result<Self> {
        Ok(Self {
            timeline: session.connection.timeline()?,
            affinity: Affinity::default(),
            profile: Profile::default(),
            halt: OnceLock::new(),
            failure: OnceLock::new(),
            session: session.clone(),
        })
    }

    #[inline]
    pub fn connection(&self) -> &Connection {
        &self.session.connection
    }

    #[inline]
    pub fn halt(&self) -> Option<&Halt> {
        self.halt.get()
    }

    /// Only the thread that is giving the stream's work to the GPU may call this.
    pub fn halt_or_new(&self) -> Result<&Halt> {
        match self.halt.get() {
            Some(halt) => Ok(halt),
            None => Halt::new(&self.session.transfers).map(|new| self.halt.get_or_init(|| new)),
        }
    }

    /// The last complete point.
    #[inline]
    pub fn reached(&self) -> u64 {
        let fenced = self.timeline.reached();
        self.halt().and_then(Halt::halted_point).map_or(fenced, |halted| fenced.min(halted - 1))
    }

    /// Fails once the stream has.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Ends the stream, of whose work the GPU must have none. The first failure stands.
    pub fn fail(&self, failure: Error) {
        self.failure.get_or_init(|| failure);
    }

    pub fn flush(&self) {
        self.session.scheduler.flush(&self.affinity);
    }

    /// Waits for a fence of this stream's work.
    pub fn wait_for(&self, fence: Fence) -> Result<()> {
        if !fence.is_reached() {
            self.flush();
        }
        self.connection().wait(fence, || self.session.scheduler.interrupt(&self.affinity))
    }
}
