//! A command buffer, as a CUDA graph that is one chain of launches.

use std::ptr::null;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraph, CUgraphExec, CUgraphExec_st};
use ferrule_runtime::sync::Mutex;

use super::call::{Handle, Status};
use super::context::{Context, Current};
use super::program::Launch;
use super::queue::Queue;

pub struct Graph {
    /// libcuda leaves the locking of a graph to its user.
    handle: Mutex<Handle<CUgraphExec_st>>,
    /// They keep their code loaded.
    _launches: Vec<Launch>,
    context: Arc<Context>,
}

/// # Safety
/// The graph is live and empty, and its context is current.
unsafe fn instantiate(graph: CUgraph, launches: &[Launch]) -> Status<CUgraphExec> {
    let mut last = None;
    for launch in launches {
        let (before, count) =
            last.as_ref().map_or((null(), 0), |node| (std::ptr::from_ref(node), 1));
        // SAFETY: the node before belongs to this graph.
        last = Some(launch.describe(|it| unsafe {
            cuda_value!(cuGraphAddKernelNode_v2(graph, before, count, it))
        })?);
    }
    // SAFETY: the graph is live.
    unsafe { cuda_value!(cuGraphInstantiateWithFlags(graph, 0)) }
}

impl Graph {
    pub fn new(context: &Arc<Context>, launches: Vec<Launch>) -> Status<Self> {
        let _current = context.enter()?;
        // SAFETY: the executable graph does not need the one that it was made from.
        let handle = unsafe {
            let graph = cuda_value!(cuGraphCreate(0))?;
            let handle = instantiate(graph, &launches);
            _ = cuda!(cuGraphDestroy(graph));
            Mutex::new(Handle(handle?))
        };
        Ok(Self { handle, _launches: launches, context: context.clone() })
    }

    /// # Safety
    /// As for [`Launch::start`].
    pub unsafe fn start(&self, _: &Current, queue: &Queue) -> Status {
        // SAFETY: the caller vouches for the memory.
        unsafe { cuda!(cuGraphLaunch(self.handle.lock().0, queue.handle())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        self.context.release(|| unsafe { cuda!(cuGraphExecDestroy(self.handle.lock().0)) });
    }
}
