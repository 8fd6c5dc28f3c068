//! Places `local` variables in the group's local memory.

use ferrule_binary::abi::MAX_ALIGN;
use rustc_hash::FxHashMap;

use crate::analysis::local_memory::LocalLayout;
use crate::cpu::parameters::Parameter;
use crate::llvm::{Module, Type, Value};

/// Arrays start on a cache line, as vectors then do.
const ARRAY_ALIGN: u64 = 64;

/// Returns the bytes that come before the `local` arguments.
pub fn place_local_variables(module: &Module, function: Value) -> u64 {
    let preferred_align = |variable: Value| {
        module.layout().size(variable.value_type()).next_power_of_two().min(ARRAY_ALIGN)
    };
    let LocalLayout { offsets, arguments, align } = LocalLayout::new(module, 0, preferred_align);
    let starts: FxHashMap<_, _> = offsets.into_iter().collect();
    if !starts.is_empty() {
        function.relocate_variables(&mut |builder, variable| {
            let start = Value::i64(*starts.get(&variable)? as i64);
            let memory =
                super::align_up(builder, Parameter::Local.call(module, builder), align.into());
            Some(builder.gep_in_bounds(Type::i8(), memory, &[start]))
        });
    }
    starts.into_keys().for_each(|variable| variable.replace(variable.ty().poison()));
    arguments + u64::from(align - MAX_ALIGN)
}
