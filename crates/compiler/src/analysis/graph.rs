//! The control-flow graph, with its loops and dominators.
//!
//! A *node* is a block or a loop. A *scope* is the function or one loop, and its members are the nodes
//! directly inside it. With back edges left out and inner loops as single nodes, each scope is
//! acyclic. Predecessors and dominators are those within the scope:
//!
//! ```text
//! entry: br head                       function: entry -> loop -> done
//! head:  br c, body, done      =>      loop:     head -> body
//! body:  br head
//! done:  ret
//! ```
//!
//! Needs: a reducible function, in which each cycle has one entry. The free functions take any.
//! Cost: the number of edges times the depth of the loops and of the dominator tree.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Block, Value};

/// Blocks come first, in the order of [`Graph::blocks`]; then the loops, inner ones first.
pub type NodeId = usize;

#[derive(Clone, Default)]
pub struct Node {
    /// The innermost loop around the node.
    pub parent: Option<NodeId>,
    /// A loop's header; a block itself.
    pub header: NodeId,
    /// The blocks that jump back to a loop's header, one for each edge.
    pub latches: Vec<NodeId>,
    /// One for each edge from within the scope.
    pub predecessors: Vec<NodeId>,
    successors: Vec<NodeId>,
    /// Whether an edge from the node leaves or repeats the loop around it.
    pub leaves: bool,
    pub dominator: Option<NodeId>,
    /// The nodes that it dominates directly, in topological order.
    pub children: Vec<NodeId>,
    /// Whether every path from its dominator goes through it.
    pub is_inevitable: bool,
    /// The number of loops around it.
    pub depth: u32,
}

pub struct Graph {
    /// The reachable blocks, in reverse postorder.
    pub blocks: Vec<Block>,
    index: FxHashMap<Block, NodeId>,
    pub nodes: Vec<Node>,
    /// All nodes in topological order, each loop just before its header.
    pub order: Vec<NodeId>,
}

/// The blocks that `start` reaches through edges to blocks that pass `enter`, in reverse postorder.
pub fn reverse_postorder(start: Block, enter: impl Fn(Block) -> bool) -> Vec<Block> {
    let mut seen = FxHashSet::from_iter([start]);
    let (mut order, mut stack) =
        (Vec::new(), vec![(start, start.successors().collect::<Vec<_>>())]);
    while let Some((block, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if enter(next) && seen.insert(next) => {
                stack.push((next, next.successors().collect()))
            }
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The blocks that `start` reaches, each after all that lead to it; `None` if there is a cycle. A block
/// follows its last predecessor as closely as it can, which suits the layout of code.
pub fn acyclic_order(start: Block) -> Option<Vec<Block>> {
    let blocks = reverse_postorder(start, |_| true);
    let mut edges_left = FxHashMap::<Block, usize>::default();
    for successor in blocks.iter().flat_map(|block| block.successors()) {
        *edges_left.entry(successor).or_default() += 1;
    }
    let (mut order, mut ready) = (Vec::new(), vec![start]);
    ready.retain(|block| !edges_left.contains_key(block));
    while let Some(block) = ready.pop() {
        order.push(block);
        for successor in block.successors() {
            let left = edges_left.entry(successor).and_modify(|left| *left -= 1).or_default();
            ready.extend((*left == 0).then_some(successor));
        }
    }
    (order.len() == blocks.len()).then_some(order)
}

/// For each block of a function that has any, one entry for each incoming edge.
pub fn predecessor_map(function: Value) -> FxHashMap<Block, Vec<Block>> {
    let mut predecessors = FxHashMap::<_, Vec<_>>::default();
    for from in function.blocks() {
        from.successors().for_each(|to| predecessors.entry(to).or_default().push(from));
    }
    predecessors
}

/// The blocks to which an edge goes back in `order`, a reverse postorder. Each cycle has one of them.
pub fn back_edge_targets(order: &[Block]) -> Vec<Block> {
    let (mut seen, mut targets) = (FxHashSet::default(), FxHashSet::default());
    for &block in order {
        seen.insert(block);
        targets.extend(block.successors().filter(|to| seen.contains(to)));
    }
    order.iter().copied().filter(|block| targets.contains(block)).collect()
}

impl Graph {
    /// `None` if a cycle has several entries.
    pub fn new(function: Value) -> Option<Self> {
        let blocks = reverse_postorder(function.entry(), |_| true);
        let index = blocks.iter().copied().zip(0..).collect();
        let nodes = (0..blocks.len()).map(|header| Node { header, ..Node::default() }).collect();
        let mut graph = Self { blocks, index, nodes, order: Vec::new() };
        graph.find_loops()?;
        graph.connect();
        graph.find_dominators();
        Some(graph)
    }

    pub fn node_of(&self, block: Block) -> NodeId {
        self.index[&block]
    }

    pub fn successors(&self, block: NodeId) -> impl Iterator<Item = NodeId> {
        self.blocks[block].successors().map(|successor| self.node_of(successor))
    }

    /// For each block, one entry for each incoming edge.
    pub fn block_predecessors(&self) -> Vec<Vec<NodeId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for block in 0..self.blocks.len() {
            self.successors(block).for_each(|successor| predecessors[successor].push(block));
        }
        predecessors
    }

    pub fn is_loop(&self, node: NodeId) -> bool {
        node >= self.blocks.len()
    }

    pub fn has_loops(&self) -> bool {
        self.nodes.len() > self.blocks.len()
    }

    /// Whether the only branch to a node is marked as unlikely.
    pub fn is_unlikely(&self, node: NodeId) -> bool {
        let Node { predecessors, header, .. } = &self.nodes[node];
        matches!(predecessors[..], [from] if !self.is_loop(from) && self.blocks[from].unlikely_successor() == Some(self.blocks[*header]))
    }

    /// The loop that a block heads.
    pub fn loop_at(&self, block: NodeId) -> Option<NodeId> {
        self.nodes[block].parent.filter(|&loop_id| self.nodes[loop_id].header == block)
    }

    /// The loops around a node, innermost first.
    pub fn loops_around(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.nodes[node].parent, |&loop_id| self.nodes[loop_id].parent)
    }

    /// All loops, each after those inside it.
    pub fn loops(&self) -> std::ops::Range<NodeId> {
        self.blocks.len()..self.nodes.len()
    }

    pub fn header(&self, loop_id: NodeId) -> Block {
        self.blocks[self.nodes[loop_id].header]
    }

    /// Whether a block lies in a loop, or in one of its inner loops.
    pub fn contains(&self, loop_id: NodeId, block: Block) -> bool {
        self.index.get(&block).is_some_and(|&node| self.loops_around(node).any(|it| it == loop_id))
    }

    /// Whether a value is made outside a loop, and so is the same in each iteration.
    pub fn is_from_outside(&self, loop_id: NodeId, value: Value) -> bool {
        !value.is_instruction() || !self.contains(loop_id, value.block())
    }

    /// A block's node, and then each that dominates it, in its own scope and those around it.
    pub fn dominators(&self, block: Block) -> impl Iterator<Item = NodeId> {
        let above = |&node: &NodeId| self.nodes[node].dominator.or(self.nodes[node].parent);
        std::iter::successors(Some(self.node_of(block)), above)
    }

    /// A loop's blocks and those of its inner loops, in reverse postorder.
    pub fn blocks_in(&self, loop_id: NodeId) -> Vec<NodeId> {
        let (mut blocks, mut pending) = (Vec::new(), vec![self.nodes[loop_id].header]);
        while let Some(node) = pending.pop() {
            pending.extend(&self.nodes[node].children);
            match self.is_loop(node) {
                true => pending.push(self.nodes[node].header),
                false => blocks.push(node),
            }
        }
        blocks.sort_unstable();
        blocks
    }

    /// The instructions of [`Self::blocks_in`].
    pub fn instructions_in(&self, loop_id: NodeId) -> impl Iterator<Item = Value> {
        self.blocks_in(loop_id).into_iter().flat_map(|block| self.blocks[block].instructions())
    }

    /// The instructions that lie in any loop.
    pub fn instructions_in_loops(&self) -> impl Iterator<Item = Value> {
        let blocks = self.blocks.iter().zip(&self.nodes).filter(|(_, node)| node.depth > 0);
        blocks.flat_map(|(block, _)| block.instructions())
    }

    /// The blocks directly in a loop that run before it repeats, whichever way it goes. They are in
    /// the order in which they run.
    pub fn blocks_of_each_iteration(&self, loop_id: NodeId) -> Vec<Block> {
        let dominators = |&latch: &NodeId| {
            let mut around = [latch].into_iter().chain(self.loops_around(latch));
            let member = around.find(|&node| self.nodes[node].parent == Some(loop_id));
            let mut chain: Vec<_> =
                std::iter::successors(member, |&node| self.nodes[node].dominator).collect();
            chain.reverse();
            chain
        };
        let common_start = |mut a: Vec<_>, b: Vec<_>| {
            a.truncate(a.iter().zip(&b).take_while(|(a, b)| a == b).count());
            a
        };
        let common = self.nodes[loop_id].latches.iter().map(dominators).reduce(common_start);
        let blocks = common.into_iter().flatten().filter(|&node| !self.is_loop(node));
        blocks.map(|block| self.blocks[block]).collect()
    }

    /// The node that an edge between blocks enters; `None` for a back edge.
    pub fn entered(&self, from: NodeId, to: NodeId) -> Option<NodeId> {
        (to > from).then(|| self.loop_at(to).unwrap_or(to))
    }

    /// The loop within which an edge between blocks arrives.
    pub fn arrival_loop(&self, from: NodeId, to: NodeId) -> Option<NodeId> {
        self.nodes[self.entered(from, to).unwrap_or(to)].parent
    }

    fn find_loops(&mut self) -> Option<()> {
        let predecessors = self.block_predecessors();
        // Inner loops have later headers, so they are found first.
        for header in (0..self.blocks.len()).rev() {
            let mut pending: Vec<_> =
                predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            if pending.is_empty() {
                continue;
            }
            let new = self.nodes.len();
            self.nodes.push(Node { header, latches: pending.clone(), ..Node::default() });
            self.nodes[header].parent = Some(new);
            while let Some(block) = pending.pop() {
                if block < header {
                    return None;
                }
                let outermost = self.loops_around(block).last().unwrap_or(block);
                if outermost != new {
                    self.nodes[outermost].parent = Some(new);
                    pending.extend(&predecessors[self.nodes[outermost].header]);
                }
            }
        }
        self.order = (0..self.blocks.len())
            .flat_map(|block| self.loop_at(block).into_iter().chain([block]))
            .collect();
        Some(())
    }

    fn connect(&mut self) {
        for from in 0..self.blocks.len() {
            for to in self.successors(from).collect::<Vec<_>>() {
                let (mut source, scope) = (from, self.arrival_loop(from, to));
                while let Some(outer) =
                    self.nodes[source].parent.filter(|&outer| Some(outer) != scope)
                {
                    self.nodes[source].leaves = true;
                    source = outer;
                }
                match self.entered(from, to) {
                    Some(target) => {
                        self.nodes[source].successors.push(target);
                        self.nodes[target].predecessors.push(source);
                    }
                    None => self.nodes[source].leaves = true,
                }
            }
        }
    }

    fn find_dominators(&mut self) {
        let mut position = vec![0; self.nodes.len()];
        self.order.iter().zip(0..).for_each(|(&node, at)| position[node] = at);

        for &node in &self.order {
            let meet = |mut a: NodeId, mut b: NodeId| {
                while a != b {
                    let later = if position[a] > position[b] { &mut a } else { &mut b };
                    *later =
                        self.nodes[*later].dominator.expect("the scope's first node dominates all");
                }
                a
            };
            let dominator = self.nodes[node].predecessors.iter().copied().reduce(meet);
            self.nodes[node].dominator = dominator;
            self.nodes[node].depth =
                self.nodes[node].parent.map_or(0, |loop_id| self.nodes[loop_id].depth + 1);
            if let Some(dominator) = dominator {
                self.nodes[dominator].children.push(node);
            }
        }

        // `None` stands for the end of the scope.
        let mut post_dominator: Vec<Option<NodeId>> = vec![None; self.nodes.len()];
        for &node in self.order.iter().rev() {
            let meet = |a: Option<NodeId>, b: Option<NodeId>| {
                let (mut a, mut b) = (a?, b?);
                while a != b {
                    let earlier = if position[a] < position[b] { &mut a } else { &mut b };
                    *earlier = post_dominator[*earlier]?;
                }
                Some(a)
            };
            let successors = self.nodes[node].successors.iter().copied().map(Some);
            let found = successors.reduce(meet).flatten().filter(|_| !self.nodes[node].leaves);
            post_dominator[node] = found;
            if let Some(next) = found.filter(|&next| self.nodes[next].dominator == Some(node)) {
                self.nodes[next].is_inevitable = true;
            }
        }
    }
}
