//! Places `local` variables in the group's local memory.

use ferrule_binary::abi::MAX_ALIGN;
use rustc_hash::FxHashMap;

use crate::llvm::{Module, Type, Value};
use crate::lower::{DYNAMIC_LOCAL, space};
use crate::x86::place::Place;

/// Arrays start on a cache line, as vectors then do.
const ARRAY_ALIGN: u64 = 64;

/// Returns where the `local` arguments start.
pub fn place_local_variables(module: &Module, function: Value) -> u64 {
    let mut variables: Vec<_> = module
        .variables()
        .filter(|variable| variable.ty().address_space() == space::LOCAL)
        .collect();
    variables.sort_by_key(|variable| variable.name() == DYNAMIC_LOCAL);
    let (mut starts, mut end) = (FxHashMap::default(), 0u64);
    for variable in variables {
        let size = module.layout().size(variable.value_type());
        let align = u64::from(variable.align()).max(size.next_power_of_two().min(ARRAY_ALIGN));
        let start = end.next_multiple_of(align);
        starts.insert(variable, Value::i64(start as i64));
        end = start + size;
    }
    if !starts.is_empty() {
        function.relocate_variables(&mut |builder, variable| {
            let start = *starts.get(&variable)?;
            Some(builder.gep_in_bounds(Type::i8(), Place::Local.call(module, builder), &[start]))
        });
    }
    starts.into_keys().for_each(|variable| variable.replace(variable.ty().poison()));
    end.next_multiple_of(MAX_ALIGN.into())
}
