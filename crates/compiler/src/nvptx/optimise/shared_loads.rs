//! `share-loads`: lets one load serve the later ones of the same address, or of the same aligned 16 bytes.
//! Where lanes read far apart, each load takes a turn of the cache for each lane, however wide it is.
//!
//! ```text
//! x = c ? a[i + 1] : 0;  ...  y = c ? a[(i + 2) - 1] : 0;    =>    y = c ? x : 0
//! x = w[4 * i + 1];  if (c) { ... }  y = w[4 * i + 2];       =>    v = vload4(i, w), x = v.y, y = v.z
//! ```
//!
//! LLVM joins loads only within a block, and drops none that has a guard of its own.
//!
//! Needs: invariant loads, and a narrow launch, in which two addresses of one buffer are equal if their low 32 bits
//! are. Linear in the kernel.

use rustc_hash::FxHashMap;

use super::addresses::{Sums, Terms};
use super::coarsen::is_global_load;
use crate::analysis::{Graph, NodeId, conditions};
use crate::llvm::{Block, Builder, Layout, Type, Value};
use crate::lower::aliasing::copy_scopes;
use crate::nvptx::target::WIDEST_ACCESS_BYTES;
use crate::nvptx::tuning::SHARED_LOAD_MAX_DISTANCE;

/// A block that one branch either runs or skips.
#[derive(Clone, Copy)]
struct Guard {
    condition: (Value, bool),
    before: Block,
    after: Block,
}

/// A load, and those that it can serve, each with its offset.
struct Group {
    members: Vec<(Value, u32)>,
    /// That of the first, among the kernel's instructions.
    position: usize,
    guard: Option<Guard>,
}

pub fn is_invariant_load(instruction: Value) -> bool {
    is_global_load(instruction) && instruction.metadata("invariant.load").is_some()
}

/// The size of a load that can be a lane of a wider one. Smaller lanes would have to be unpacked.
pub fn lane_bytes(load: Value) -> Option<u32> {
    let ty = load.ty();
    let bits = (!ty.is_vector() && (ty.is_int() || ty.is_float())).then(|| ty.bits())?;
    [32, 64].contains(&bits).then_some(bits / 8)
}

/// Returns whether it has changed anything.
pub fn share(function: Value, layout: Layout) -> bool {
    let Some(graph) = Graph::new(function) else { return false };
    let (sums, predecessors) = (Sums::new(&graph, layout), graph.block_predecessors());
    let (mut groups, mut latest) =
        (Vec::<Group>::new(), FxHashMap::<(Terms, u32, Type), usize>::default());
    let all = graph.blocks.iter().flat_map(|block| block.instructions());
    for (position, load) in all.enumerate().filter(|it| is_invariant_load(it.1)) {
        let (sum, block) = (sums.of(load.operand(0)), load.block());
        let is_lane = lane_bytes(load).is_some_and(|bytes| sum.offset.is_multiple_of(bytes))
            && sums.divisor(&sum.terms) >= WIDEST_ACCESS_BYTES.into();
        let start = sum.offset - if is_lane { sum.offset % WIDEST_ACCESS_BYTES } else { 0 };
        let (key, guard) = ((sum.terms, start, load.ty()), guard_of(&graph, &predecessors, block));
        let serves = |group: &Group| {
            let same_guard =
                group.guard.filter(|it| Some(it.condition) == guard.map(|own| own.condition));
            let sources = [Some(group.members[0].0.block()), same_guard.map(|it| it.after)];
            position - group.position <= SHARED_LOAD_MAX_DISTANCE
                && sources.into_iter().flatten().any(|source| leads_to(&graph, source, block))
        };
        match latest.get(&key).filter(|&&index| serves(&groups[index])) {
            Some(&index) => groups[index].members.push((load, sum.offset)),
            None => {
                latest.insert(key, groups.len());
                groups.push(Group { members: vec![(load, sum.offset)], position, guard });
            }
        }
    }
    groups.retain(|group| group.members.len() > 1);
    groups.iter().for_each(|group| group.merge(&graph));
    !groups.is_empty()
}

fn guard_of(graph: &Graph, predecessors: &[Vec<NodeId>], block: Block) -> Option<Guard> {
    let (node, next) = (graph.node_of(block), block.successors().collect::<Vec<_>>());
    let (&[before], &[after]) = (&predecessors[node][..], &next[..]) else { return None };
    let joined = &predecessors[graph.node_of(after)];
    let (is_skipped, before) =
        (joined.len() == 2 && joined.contains(&before), graph.blocks[before]);
    let condition = conditions::branch_towards(before, |target| target == block)?;
    is_skipped.then_some(Guard { condition, before, after })
}

/// Whether one block dominates another of the same loop, with no loop among the dominators between.
fn leads_to(graph: &Graph, from: Block, to: Block) -> bool {
    let from = graph.node_of(from);
    graph.dominators(to).take_while(|&it| it >= from && !graph.is_loop(it)).any(|it| it == from)
}

impl Group {
    fn merge(&self, graph: &Graph) {
        let (first, first_offset) = self.members[0];
        let differing = self.members.iter().fold(0, |bits, it| bits | (it.1 ^ first_offset));
        let widened = differing.checked_ilog2().map(|bit| self.widen(2 << bit));
        let (loaded, start) = widened.unwrap_or((first, first_offset));
        let (block, mut past_guard) = (first.block(), None);
        for &(load, offset) in self.members.iter().filter(|it| it.0 != loaded) {
            let source = match self.guard.filter(|_| !leads_to(graph, block, load.block())) {
                Some(guard) => *past_guard.get_or_insert_with(|| {
                    let phi = Builder::before(guard.after.first_non_phi()).phi(loaded.ty());
                    phi.add_incoming(loaded, block);
                    phi.add_incoming(loaded.ty().zero(), guard.before);
                    phi
                }),
                None => loaded,
            };
            let lane = |bytes| Value::i32((offset - start) / bytes);
            load.replace(match lane_bytes(load).filter(|_| widened.is_some()) {
                Some(bytes) => Builder::before(load).extract_element(source, lane(bytes)),
                None => source,
            });
        }
    }

    /// Loads the aligned `bytes` around the first member, and returns their offset too. They lie in that one's page.
    fn widen(&self, bytes: u32) -> (Value, u32) {
        let (first, offset) = self.members[0];
        let (builder, lead) = (Builder::before(first), offset % bytes);
        let ty = first
            .ty()
            .vector(bytes / lane_bytes(first).expect("only lanes differ in their offsets"));
        let pointer = builder.offset(first.operand(0), Value::i64(-i64::from(lead)));
        let load = builder.load(ty, pointer).with_align(bytes);
        load.set_metadata("invariant.load", first.metadata("invariant.load"));
        copy_scopes(first, load);
        (load, offset - lead)
    }
}
