//! A CUDA graph that is one chain of launches.

use std::ptr::null;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraph_st, CUgraphExec_st, CUgraphNode_st};
use ferrule_runtime::sync::Mutex;

use super::call::{Handle, Status};
use super::context::{Context, Current};
use super::program::Launch;
use super::queue::Queue;

pub struct Graph {
    /// libcuda leaves the locking of a graph to its user.
    executable: Mutex<Handle<CUgraphExec_st>>,
    /// What each node runs now. They keep their code loaded.
    launches: Vec<Launch>,
    outline: Outline,
}

/// The graph that the executable one was made from, and whose nodes name that one's.
struct Outline {
    handle: Handle<CUgraph_st>,
    nodes: Vec<(Handle<CUgraphNode_st>, Launch)>,
    context: Arc<Context>,
}

impl Outline {
    fn new(context: &Arc<Context>, _: &Current, launches: &[Launch]) -> Status<Self> {
        // SAFETY: the context is current.
        let handle = Handle(unsafe { cuda_value!(cuGraphCreate(0)) }?);
        let mut outline = Self { handle, nodes: Vec::new(), context: context.clone() };
        for launch in launches {
            let (before, count) =
                outline.nodes.last().map_or((null(), 0), |last| (&raw const last.0.0, 1));
            // SAFETY: the node before belongs to this graph.
            let node = launch.describe(|it| unsafe {
                cuda_value!(cuGraphAddKernelNode_v2(outline.handle.0, before, count, it))
            })?;
            outline.nodes.push((Handle(node), launch.clone()));
        }
        Ok(outline)
    }
}

impl Graph {
    pub fn new(context: &Arc<Context>, launches: Vec<Launch>) -> Status<Self> {
        let current = context.enter()?;
        let outline = Outline::new(context, &current, &launches)?;
        // SAFETY: the graph is live.
        let executable = unsafe { cuda_value!(cuGraphInstantiateWithFlags(outline.handle.0, 0)) }?;
        Ok(Self { executable: Mutex::new(Handle(executable)), launches, outline })
    }

    /// Gives later runs other launches, one for each node. Runs that have been started keep theirs.
    pub fn update(&mut self, _: &Current, launches: &[Launch]) -> Status {
        assert_eq!(launches.len(), self.launches.len());
        let executable = self.executable.lock();
        let nodes = self.outline.nodes.iter().zip(&mut self.launches).zip(launches);
        for (((node, _), old), new) in nodes.filter(|((_, old), new)| old != new) {
            // SAFETY: the node is one of the graph that the executable one was made from.
            new.describe(|it| unsafe {
                cuda!(cuGraphExecKernelNodeSetParams_v2(executable.0, node.0, it))
            })?;
            old.clone_from(new);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Launch::start`].
    pub unsafe fn start(&self, _: &Current, queue: &Queue) -> Status {
        // SAFETY: the caller vouches for the memory.
        unsafe { cuda!(cuGraphLaunch(self.executable.lock().0, queue.handle())) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let executable = self.executable.lock();
        // SAFETY: the handle is not used again.
        self.outline.context.release(|| unsafe { cuda!(cuGraphExecDestroy(executable.0)) });
    }
}

impl Drop for Outline {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        self.context.release(|| unsafe { cuda!(cuGraphDestroy(self.handle.0)) });
    }
}
