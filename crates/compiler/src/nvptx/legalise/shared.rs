//! The assembler allows 48 KiB of shared variables. More fit only as dynamic shared memory.

use anyhow::Result;
use ferrule_binary::abi::MAX_ALIGN;
use llvm_sys::core::LLVMConstGEP2;

use crate::llvm::{Module, Type, Value, ffi};
use crate::lower::{DYNAMIC_LOCAL, space};

const STATIC_LIMIT: u64 = 48 << 10;

/// What a kernel that polls keeps for itself, before its `local` variables.
pub const SCRATCH_BYTES: u32 = MAX_ALIGN;

/// If need be, moves all `local` variables in front of the `local` arguments. Returns the bytes
/// that were moved.
pub fn fit(module: &Module) -> Result<u32> {
    let is_too_large = lay_out(module, 0).1 >= STATIC_LIMIT;
    Ok(if is_too_large { move_all(module, 0)?.1 } else { 0 })
}

/// Like [`fit`], but always, and after [`SCRATCH_BYTES`]. Also returns the scratch's address.
pub fn gather(module: &Module) -> Result<(Value, u32)> {
    move_all(module, SCRATCH_BYTES).map(|(all, end)| (all, end - SCRATCH_BYTES))
}

/// Each variable's place, and that of the arguments.
fn lay_out(module: &Module, start: u32) -> (Vec<(Value, u64)>, u64) {
    let (layout, mut end) = (module.layout(), u64::from(start));
    let places = (module.variables())
        .filter(|variable| variable.ty().address_space() == space::LOCAL)
        .filter(|variable| !variable.is_declaration())
        .map(|variable| {
            let align = variable.align().max(layout.align(variable.value_type()));
            let offset = end.next_multiple_of(align.into());
            end = offset + layout.size(variable.value_type());
            (variable, offset)
        })
        .collect();
    (places, end.next_multiple_of(MAX_ALIGN.into()))
}

fn move_all(module: &Module, start: u32) -> Result<(Value, u32)> {
    let (mut places, end) = lay_out(module, start);
    places.extend(module.variable(DYNAMIC_LOCAL).map(|arguments| (arguments, end)));
    let align = places.iter().map(|(variable, _)| variable.align()).fold(MAX_ALIGN, u32::max);
    let all = module.add_variable("all_local", Type::i8().array(0), space::LOCAL).with_align(align);
    for (variable, offset) in places {
        let mut offset = Value::i64(offset as i64).0;
        variable.replace_uses(Value(ffi!(LLVMConstGEP2(Type::i8().0, all.0, &mut offset, 1))));
        variable.erase();
    }
    Ok((all, end.try_into()?))
}
