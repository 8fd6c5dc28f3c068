//! The assembler allows 48 KiB of shared variables. More fit only as dynamic shared memory.

use anyhow::Result;
use ferrule_binary::abi::MAX_ALIGN;
use llvm_sys::core::LLVMConstGEP2;

use crate::llvm::{Module, Type, Value, ffi};
use crate::lower::{DYNAMIC_LOCAL, space};

const STATIC_LIMIT: u64 = 48 << 10;

/// If need be, moves all `local` variables in front of the `local` arguments. Returns the bytes
/// that were moved.
pub fn fit(module: &Module) -> Result<u32> {
    let layout = module.layout();
    let mut end = 0u64;
    let mut places: Vec<(Value, u64)> = (module.variables())
        .filter(|variable| variable.ty().address_space() == space::LOCAL)
        .filter(|variable| !variable.is_declaration())
        .map(|variable| {
            let align = variable.align().max(layout.align(variable.value_type()));
            let offset = end.next_multiple_of(align.into());
            end = offset + layout.size(variable.value_type());
            (variable, offset)
        })
        .collect();
    let end = end.next_multiple_of(MAX_ALIGN.into());
    if end < STATIC_LIMIT {
        return Ok(0);
    }
    places.extend(module.variable(DYNAMIC_LOCAL).map(|arguments| (arguments, end)));
    let all = module.add_variable("all_local", Type::i8().array(0), space::LOCAL);
    for (variable, offset) in places {
        let mut offset = Value::i64(offset as i64).0;
        variable.replace_uses(Value(ffi!(LLVMConstGEP2(Type::i8().0, all.0, &mut offset, 1))));
        variable.erase();
    }
    all.with_align(MAX_ALIGN);
    Ok(end.try_into()?)
}
