//! Marks the stores that should bypass the cache.
//!
//! An ordinary store first reads its line. For a result that the kernel never reads and that the cache
//! cannot keep, that wastes a third to a half of the memory traffic.
//!
//! ```text
//! out[id] = a[id] + b[id];    =>    store_nontemporal(out + id, a[id] + b[id]);
//! ```
//!
//! Needs: control flow, roots, and the size of the range. Linear in the kernel.

use std::mem::offset_of;

use ferrule_binary::abi::LaunchHeader;
use rustc_hash::FxHashMap;

use crate::analysis::{Graph, Root, Roots, effects};
use crate::cpu::kernel::Kernel;
use crate::cpu::tuning::access::MAX_STREAMS;
use crate::llvm::{Layout, Opcode, Value};
use crate::lower::Assumptions;

/// Metadata on a store that should bypass the cache.
const STREAMS: &str = "ferrule.streams";

pub fn is_streaming(store: Value) -> bool {
    store.metadata(STREAMS).is_some()
}

pub fn mark(kernel: &mut Kernel) {
    let (function, layout, roots) =
        (kernel.function(), kernel.lowered.module.layout(), kernel.roots());
    kernel.found.streams = kernel.isa.streaming.is_some()
        && mark_stores(function, layout, &roots, &mut kernel.lowered.assumptions);
}

/// Says whether any store was marked.
fn mark_stores(
    function: Value,
    layout: Layout,
    roots: &Roots,
    assumptions: &mut Assumptions,
) -> bool {
    let size_at = |dimension: usize| (offset_of!(LaunchHeader, global_size) + 8 * dimension) as u32;
    let offered = assumptions.offered();
    let items: Option<u64> = (0..3)
        .map(|dimension| offered.known_word(size_at(dimension)).map(u64::from))
        .try_fold(1u64, |all, size| all.checked_mul(size?));
    let (Some(items), Some(graph)) =
        (items.filter(|_| offered.disjoint && offered.cache_mebibytes > 0), Graph::new(function))
    else {
        return false;
    };

    // For each buffer, its stores; `None` if it is also read, or stored to in a loop.
    let mut buffers: FxHashMap<Root, Option<Vec<Value>>> = FxHashMap::default();
    for (block, node) in graph.blocks.iter().zip(&graph.nodes) {
        for access in block.instructions() {
            let Some(root) = effects::address(access).map(|pointer| roots.of(pointer)) else {
                continue;
            };
            if access.is_atomic() {
                return false;
            }
            let stores = buffers.entry(root).or_insert_with(|| Some(Vec::new()));
            let is_argument = matches!(root, Root::Argument(_));
            match stores {
                Some(stores) if is_argument && access.is(Opcode::LLVMStore) && node.depth == 0 => {
                    stores.push(access)
                }
                _ => *stores = None,
            }
        }
    }
    let stores: Vec<_> = buffers.into_values().flatten().flatten().collect();
    let bytes: u64 =
        stores.iter().map(|&store| layout.store_size(effects::moved(store).ty())).sum();
    if stores.len() > MAX_STREAMS
        || bytes.saturating_mul(items) < u64::from(offered.cache_mebibytes) << 20
    {
        return false;
    }
    for dimension in 0..3 {
        assumptions.long(size_at(dimension));
    }
    stores.into_iter().for_each(|store| store.set_metadata(STREAMS, Some(Value::node(&[]))));
    true
}
