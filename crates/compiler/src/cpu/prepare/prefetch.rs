//! Marks the accesses whose memory for the next group is worth fetching ahead.
//!
//! A kernel with barriers reads its tile in a burst, works on it, and writes in another burst. The
//! processor's own prefetcher finds no steady stream in that. But a thread runs neighbouring groups
//! one after another, and where an address is linear in the group's id, the next one's is known:
//!
//! ```text
//! tile[l] = in[256 * group + l];    =>    prefetch(in + 256 * group + l + 256); tile[l] = ...
//! ```
//!
//! A prefetch never faults, so the distance need only be probable.
//!
//! Needs: control flow, trip counts, and uniformity across groups. Linear in the kernel.

use anyhow::Result;
use ferrule_binary::abi::MAX_GROUP_SIZE;

use crate::analysis::ranges::{Ranges, Trust};
use crate::analysis::uniformity::{Premises, Shape, Uniformity};
use crate::analysis::{Interval, effects, max_trip_count};
use crate::cpu::kernel::Kernel;
use crate::cpu::tuning::access::MAX_PREFETCHED_ITERATIONS;
use crate::library::{primitive, space};
use crate::llvm::Value;
use crate::lower::canonical_graph;

/// Metadata on an access: the bytes from its address to the next group's.
const NEXT_GROUP: &str = "ferrule.next_group";

pub fn distance(access: Value) -> Option<i64> {
    access.metadata(NEXT_GROUP)?.operand(0).as_int()
}

pub fn mark(kernel: &mut Kernel) -> Result<()> {
    let graph = canonical_graph(kernel.function())?;
    let leading = primitive::GROUP_ID[kernel.found.leading];
    let ids = primitive::GROUP_ID.into_iter().chain(primitive::LOCAL_ID).flat_map(|name| {
        let shape = if name == leading { Shape::COLUMN } else { Shape::UNIFORM };
        kernel.lowered.module.calls_to(name).into_iter().map(move |call| (call, shape))
    });
    let premises = Premises { has_rows: false, ..kernel.premises() };
    let across_groups = Uniformity::new(&graph, premises, &ids.collect::<Vec<_>>());

    let inputs = |id: Value| {
        id.is_call_to(&primitive::LOCAL_ID)
            .then(|| Interval { min: 0, max: (MAX_GROUP_SIZE - 1).into() })
    };
    let ranges = Ranges::new(Trust::Flags).with_inputs(&inputs);
    let trips: Vec<_> = graph.loops().map(|it| max_trip_count(&graph, it, &ranges)).collect();
    for (node, block) in graph.blocks.iter().enumerate() {
        let mut around = graph.loops_around(node).map(|it| trips[it - graph.loops().start]);
        let iterations = around.try_fold(1u64, |all, trips| all.checked_mul(trips?));
        if iterations.is_none_or(|count| count > MAX_PREFETCHED_ITERATIONS) {
            continue;
        }
        for access in block.instructions() {
            let pointer =
                effects::address(access).filter(|it| it.ty().address_space() == space::GLOBAL);
            let distance = pointer.and_then(|it| across_groups.shape(it).lanes.guess());
            if let Some(distance) = distance.filter(|&distance| distance != 0) {
                access.set_metadata(NEXT_GROUP, Some(Value::node(&[Value::i64(distance)])));
            }
        }
    }
    Ok(())
}
