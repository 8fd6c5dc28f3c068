//! Places `local` variables in the group's local memory.

use ferrule_binary::abi::MAX_ALIGN;
use rustc_hash::FxHashMap;

use crate::cpu::parameters::Parameter;
use crate::llvm::{Module, Type, Value};
use crate::lower::{DYNAMIC_LOCAL, space};

/// Arrays start on a cache line, as vectors then do.
const ARRAY_ALIGN: u64 = 64;

/// Returns the bytes that come before the `local` arguments.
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
    let align = starts.keys().map(|variable| u64::from(variable.align())).max().unwrap_or(1);
    if !starts.is_empty() {
        function.relocate_variables(&mut |builder, variable| {
            let start = *starts.get(&variable)?;
            let memory = super::align_up(builder, Parameter::Local.call(module, builder), align);
            Some(builder.gep_in_bounds(Type::i8(), memory, &[start]))
        });
    }
    starts.into_keys().for_each(|variable| variable.replace(variable.ty().poison()));
    end.next_multiple_of(MAX_ALIGN.into()) + align.saturating_sub(MAX_ALIGN.into())
}
