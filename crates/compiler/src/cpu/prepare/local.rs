//! Places `local` variables in the group's local memory. Arrays start on a cache line, as vectors then do.
//!
//! ```text
//! local int a[4], b[64]; ... b[i]    =>    *(local int*)(local_memory + 64 + 4 * i)
//! ```
//!
//! Needs: the layout of local memory. Linear in the kernel.

use ferrule_binary::abi::MAX_ALIGN;
use rustc_hash::FxHashMap;

use crate::analysis::local_memory::LocalLayout;
use crate::cpu::parameters::Parameter;
use crate::cpu::tuning::access::CACHE_LINE;
use crate::llvm::{Module, Type, Value};

/// Returns the bytes that come before the `local` arguments.
pub fn place_local_variables(module: &Module, function: Value) -> u64 {
    let preferred_align = |variable: Value| {
        module.layout().size(variable.value_type()).next_power_of_two().min(CACHE_LINE.into())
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
