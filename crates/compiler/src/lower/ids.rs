//! Work-item ids: what they are made of, and how large they get.
//!
//! `merge-groups` finds the kernels that cannot tell groups apart. Such a kernel is *flat*: it runs as one
//! group that spans the launch's piece of the range. So does one with many groups of one work-item. `expand-global-ids` computes global ids from the ids that
//! a back end supplies, and `bound-ids` tells LLVM the range of those:
//!
//! ```text
//! get_global_id(0)    =>    (first_group + group_id) * local_size + global_offset + local_id
//! local_id_x()        =>    local_id_x() in 0..64, if the variant knows that size
//! local_id_y()        =>    0, if it is 1
//! ```
//!
//! Needs: an inlined kernel, and for `bound-ids` the facts that `specialise` has taken. Linear in the
//! number of calls.

use std::mem::offset_of;

use ferrule_binary::abi::{LaunchHeader, MAX_GROUP_SIZE};
use ferrule_binary::code::Variant;

use super::Assumptions;
use super::entry::read_block;
use crate::analysis::{Interval, local_memory};
use crate::library::primitive;
use crate::llvm::{Builder, Module, Type, Value};

/// Fewer groups of one are usually one for each core, in code that is written for a CPU.
const LEAST_MERGED_GROUPS: u32 = 64;

/// Whether the kernel computes the same however its range is cut into groups.
pub fn ignores_groups(module: &Module) -> bool {
    let group_wide = [primitive::LOCAL_ID, primitive::GROUP_ID].concat();
    !(local_memory::is_used(module)
        || primitive::any_called(module, &group_wide)
        || primitive::any_called(module, &primitive::SUB_GROUP)
        || primitive::any_called(module, &[primitive::BARRIER]))
}

/// Makes a kernel flat whose groups have one work-item each, and says whether it did. Their ids then
/// take the place of local ids, so that lanes run across groups.
pub fn merge_single_items(module: &Module, assumptions: &mut Assumptions) -> bool {
    let offered = |field: usize, pitch: usize| {
        [0, 1, 2].map(|it| assumptions.offered().known_word((field + pitch * it) as u32))
    };
    let groups = offered(offset_of!(LaunchHeader, num_groups), 8);
    if offered(offset_of!(LaunchHeader, local_size), 4) != [Some(1); 3]
        || groups.into_iter().flatten().all(|count| count < LEAST_MERGED_GROUPS)
        || local_memory::is_used(module)
        || primitive::any_called(module, &primitive::SUB_GROUP)
    {
        return false;
    }
    module.calls_to(primitive::BARRIER).into_iter().for_each(Value::erase);
    for dimension in 0..3 {
        assumptions.local_size(dimension);
        let local_id = primitive::LOCAL_ID[dimension];
        module.calls_to(local_id).into_iter().for_each(|call| call.replace(Value::i32(0)));
        for call in module.calls_to(primitive::GROUP_ID[dimension]) {
            call.replace(Builder::before(call).call(declare_id(module, local_id), &[]));
        }
    }
    true
}

/// In a narrow launch the sums are ints that cannot overflow, which keeps index arithmetic in 32 bits.
pub fn expand_global_ids(module: &Module, function: Value, is_flat: bool, narrow: bool) {
    let ty = if narrow { Type::i32() } else { Type::i64() };
    for dimension in 0..3 {
        for call in module.calls_to(primitive::GLOBAL_ID[dimension]) {
            let builder = Builder::before(call);
            let id =
                |name| builder.resize_unsigned(builder.call(declare_id(module, name), &[]), ty);
            let field = |offset: usize, field: Type| {
                let offset = (offset + dimension * field.bits() as usize / 8) as u32;
                builder.resize_unsigned(read_block(&builder, function.param(0), offset, field), ty)
            };
            let add = |a, b| if narrow { builder.add_nsw(a, b) } else { builder.add(a, b) };
            let mut group = field(offset_of!(LaunchHeader, first_group), Type::i64());
            if !is_flat {
                group = add(group, id(primitive::GROUP_ID[dimension]));
            }
            let before = builder
                .mul_nsw(group, field(offset_of!(LaunchHeader, enqueued_local_size), Type::i32()));
            let first = add(before, field(offset_of!(LaunchHeader, global_offset), Type::i64()));
            call.replace(
                builder
                    .resize_unsigned(add(first, id(primitive::LOCAL_ID[dimension])), Type::i64()),
            );
        }
    }
}

/// Declares one of the primitives that return a 32-bit id.
pub fn declare_id(module: &Module, name: &str) -> Value {
    let function = module.declare(name, Type::function(Type::i32(), &[]));
    function.mark_pure();
    function
}

pub fn declare_global_id(module: &Module, name: &str) -> Value {
    let function = module.declare(name, Type::function(Type::i64(), &[]));
    function.mark_pure();
    function
}

/// Tells the optimiser each id's range, and returns the ends of those that have one.
pub fn bound(
    module: &Module,
    is_flat: bool,
    assumptions: &mut Assumptions,
) -> Vec<(&'static str, u64)> {
    let mut ends = Vec::new();
    // The size of the range decides bounds checks against known arguments. Without such arguments it
    // is not worth tying the code to it.
    let knows_arguments = assumptions.has_arguments();
    let narrow_end = assumptions.narrow().then_some(Variant::NARROW_LIMIT);
    for dimension in 0..3 {
        let range_end = |assumptions: &mut Assumptions, field: usize| {
            let known = knows_arguments.then(|| assumptions.long((field + 8 * dimension) as u32));
            known.flatten().filter(|&end| end <= u32::MAX.into()).or(narrow_end)
        };
        if primitive::any_called(module, &[primitive::LOCAL_ID[dimension]]) {
            let end = if is_flat {
                range_end(assumptions, offset_of!(LaunchHeader, global_size))
            } else {
                Some(assumptions.local_size(dimension).unwrap_or(MAX_GROUP_SIZE).into())
            };
            ends.extend(end.map(|end| (primitive::LOCAL_ID[dimension], end)));
        }
        if primitive::any_called(module, &[primitive::GROUP_ID[dimension]]) {
            let end = range_end(assumptions, offset_of!(LaunchHeader, num_groups));
            ends.extend(end.map(|end| (primitive::GROUP_ID[dimension], end)));
        }
    }
    for &(name, end) in &ends {
        declare_id(module, name);
        for call in module.calls_to(name) {
            match end {
                1 => call.replace(Value::i32(0)),
                _ => call.set_result_range(32, end),
            }
        }
    }
    ends
}

/// If a call gives an id, its range. `ends` come from [`bound`].
pub fn range(ends: &[(&str, u64)], call: Value) -> Option<Interval> {
    ends.iter().find(|(name, _)| call.is_call_to(&[name])).map(|&(_, end)| Interval::below(end))
}
