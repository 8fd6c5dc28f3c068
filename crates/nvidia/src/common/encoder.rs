//! What a path does for a queue: it gives the points to the GPU, and tells when they are reached.

use ferrule_runtime::device::Op;
use ferrule_runtime::{Error, Result};

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Urgency {
    /// The job may be held back to form a chain. It is refused if the GPU holds too much.
    Batched,
    /// A thread will wait for the job, so it is flushed at once. It is refused likewise.
    Awaited,
    /// Like `Batched`, but the caller may be kept waiting until the GPU takes the job, or has done it.
    Blocking,
}

/// A point to submit. All points before it, and all that it waits for, are encoded.
pub struct Point<'a, E> {
    pub number: u64,
    pub ops: &'a [Op],
    /// Points of other streams.
    pub waits: &'a [(&'a E, u64)],
    pub timed: bool,
    /// See [`Submission`](ferrule_runtime::device::Submission).
    pub follows_unseen: bool,
}

/// # Safety
/// A point is reached only after the GPU and the transfers have finished its work. An error from
/// [`Self::check`] or [`Self::check_gpu`], or for a point, comes only once they have stopped.
pub unsafe trait Encoder: Send + Sync + Sized + 'static {
    /// The last point that the GPU was given, or that the host has reached.
    fn encoded(&self) -> u64;

    /// The last complete point.
    fn reached(&self) -> u64;

    /// Whether the calling thread should perform the op at once, if the stream is idle.
    fn is_quick_on_host(&self, op: &Op) -> bool;

    /// Gives the GPU a point, and returns true, if it can take that without a thread's help.
    ///
    /// # Safety
    /// The memory that the ops name stays valid until the point is reached.
    unsafe fn encode(&self, point: &Point<'_, Self>, urgency: Urgency) -> Result<bool>;

    /// Completes a point on this thread. All that it follows is reached.
    ///
    /// # Safety
    /// The memory that the ops name is valid, and nothing else writes it meanwhile.
    unsafe fn run_on_host(&self, point: &Point<'_, Self>) -> Result<()>;

    fn flush(&self);

    /// Waits until an encoded point is complete.
    fn wait(&self, point: u64) -> Result<()>;

    /// Fails once the stream has.
    fn check(&self) -> Result<()>;

    /// Ends the stream, of whose work the GPU must have none. The first failure stands.
    fn fail(&self, failure: Error);

    /// Fails once the GPU has stopped working for the whole session.
    fn check_gpu(&self) -> Result<()>;

    /// Lets [`Self::check_gpu`] learn of a lost GPU although no thread waits.
    fn probe(&self);

    /// When a point started and ended, on the host's clock. It forgets those of earlier points too.
    fn take_times(&self, point: u64) -> [u64; 2];
}
