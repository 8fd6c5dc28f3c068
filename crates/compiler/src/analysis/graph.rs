//! The control-flow graph as nested acyclic graphs.
//!
//! A *node* is a block or a loop. A *level* is the function or one loop; its members are the nodes
//! directly inside it. With back edges left out and inner loops as single nodes, each level is
//! acyclic, and dominators are those within the level.

use rustc_hash::FxHashMap;

use crate::llvm::{Block, Value};

/// Blocks come first, in the order of [`Graph::blocks`]; then the loops.
pub type NodeId = usize;

#[derive(Clone, Default)]
pub struct Node {
    /// The innermost loop around the node.
    pub level: Option<NodeId>,
    /// A loop's header; a block itself.
    pub head: NodeId,
    /// One for each edge from within the level.
    pub predecessors: Vec<NodeId>,
    successors: Vec<NodeId>,
    /// Whether an edge from the node ends a pass through its level.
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
    let mut seen = rustc_hash::FxHashSet::from_iter([start]);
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

impl Graph {
    /// `None` if a cycle has several entries.
    pub fn new(function: Value) -> Option<Self> {
        let blocks = reverse_postorder(function.entry(), |_| true);
        let index = blocks.iter().copied().zip(0..).collect();
        let nodes = (0..blocks.len()).map(|head| Node { head, ..Node::default() }).collect();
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
        let Node { predecessors, head, .. } = &self.nodes[node];
        matches!(predecessors[..], [from] if !self.is_loop(from) && self.blocks[from].unlikely_successor() == Some(self.blocks[*head]))
    }

    /// The loop that a block heads.
    pub fn loop_at(&self, block: NodeId) -> Option<NodeId> {
        self.nodes[block].level.filter(|&level| self.nodes[level].head == block)
    }

    /// The loops around a node, innermost first.
    pub fn loops_around(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.nodes[node].level, |&level| self.nodes[level].level)
    }

    /// The blocks that jump back to a loop's header.
    pub fn latches(&self, level: NodeId) -> impl Iterator<Item = NodeId> {
        let header = self.nodes[level].head;
        (header..self.blocks.len())
            .filter(move |&from| self.successors(from).any(|to| to == header))
    }

    /// The loop's own blocks that every pass runs before the loop repeats.
    pub fn blocks_of_each_pass(&self, level: NodeId) -> Vec<NodeId> {
        let dominators = |latch: NodeId| -> Vec<_> {
            let mut around = [latch].into_iter().chain(self.loops_around(latch));
            let member = around.find(|&node| self.nodes[node].level == Some(level));
            let chain = std::iter::successors(member, |&node| self.nodes[node].dominator);
            chain.filter(|&node| !self.is_loop(node)).collect()
        };
        let shared = |mut a: Vec<_>, b: Vec<_>| {
            a.retain(|node| b.contains(node));
            a
        };
        self.latches(level).map(dominators).reduce(shared).unwrap_or_default()
    }

    /// The node that an edge between blocks enters; `None` for a back edge.
    pub fn entered(&self, from: NodeId, to: NodeId) -> Option<NodeId> {
        (to > from).then(|| self.loop_at(to).unwrap_or(to))
    }

    /// The level within which an edge between blocks arrives.
    pub fn arrival_level(&self, from: NodeId, to: NodeId) -> Option<NodeId> {
        self.nodes[self.entered(from, to).unwrap_or(to)].level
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
            self.nodes.push(Node { head: header, ..Node::default() });
            self.nodes[header].level = Some(new);
            while let Some(block) = pending.pop() {
                if block < header {
                    return None;
                }
                let outermost = self.loops_around(block).last().unwrap_or(block);
                if outermost != new {
                    self.nodes[outermost].level = Some(new);
                    pending.extend(&predecessors[self.nodes[outermost].head]);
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
                let (mut source, level) = (from, self.arrival_level(from, to));
                while let Some(outer) =
                    self.nodes[source].level.filter(|&outer| Some(outer) != level)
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
                        self.nodes[*later].dominator.expect("the level's first node dominates all");
                }
                a
            };
            let dominator = self.nodes[node].predecessors.iter().copied().reduce(meet);
            self.nodes[node].dominator = dominator;
            self.nodes[node].depth =
                self.nodes[node].level.map_or(0, |level| self.nodes[level].depth + 1);
            if let Some(dominator) = dominator {
                self.nodes[dominator].children.push(node);
            }
        }

        // `None` stands for the end of the level.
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
