//! A GPU on the path through libcuda.

use std::sync::Arc;

use ferrule_runtime::Result;
use ferrule_runtime::device::{Op, Placement};

use super::context::Context;
use super::graph::Graph;
use super::memory::{Block, Buffer};
use super::session::Session;
use super::timeline::Timeline;
use crate::common::device::OpenGpu;
use crate::common::heaps::Heaps;

// SAFETY: the memory's blocks are of the kind that each heap holds.
unsafe impl OpenGpu for Session {
    type Block = Block;
    type Loader = Context;
    type Encoder = Arc<Timeline>;
    type Recording = Graph;

    fn check(&self) -> Result<()> {
        self.context.check()
    }

    fn heaps(&self) -> &Heaps<Block> {
        &self.transfers.memory.heaps
    }

    fn allocate(&self, bytes: usize, placement: Placement) -> Result<Buffer> {
        self.transfers.memory.allocate(bytes, placement)
    }

    /// libcuda gives video memory the host's addresses only if it is managed.
    fn allocate_mirrored(&self, _: usize) -> Result<Option<Buffer>> {
        Ok(None)
    }

    /// Pinned memory is portable.
    fn import(&self, shared: &Buffer) -> Result<Arc<Block>> {
        Ok(shared.block().clone())
    }

    fn loader(&self) -> &Arc<Context> {
        &self.context
    }

    fn new_encoder(self: &Arc<Self>) -> Result<Arc<Timeline>> {
        Timeline::new(self)
    }

    fn record(&self, ops: &[Op]) -> Result<Option<Graph>> {
        let mut launches = Vec::new();
        ops.iter().try_for_each(|op| self.as_launches(op, |launch| launches.push(launch)))?;
        let graph = Graph::new(&self.context, launches);
        Ok(graph.inspect_err(|failure| tracing::warn!("replays are slow: {failure}")).ok())
    }
}
