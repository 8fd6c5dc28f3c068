//! `fit-shared-memory`: moves `local` variables to dynamic shared memory if they are more than the assembler
//! allows as variables.
//!
//! ```text
//! local int a[30000];  a[i] = argument[j];    =>    all[i] = all[30016 + j];
//! ```
//!
//! A kernel that can be suspended always gets this layout, so that its memory is one piece. So does one
//! that compares local pointers, with a gap at address 0.
//!
//! Needs: the layout of local memory. Linear in the number of variables.

use anyhow::Result;
use ferrule_binary::abi::MAX_ALIGN;

use super::null_pointers::is_local_null_tested;
use crate::analysis::local_memory::LocalLayout;
use crate::library::space;
use crate::llvm::{Module, Type, Value};
use crate::nvptx::target::STATIC_SHARED_BYTES;

/// What a kernel that polls keeps for itself, before its `local` variables.
pub const SCRATCH_BYTES: u32 = MAX_ALIGN;

/// If need be, moves all `local` variables in front of the `local` arguments. Returns the bytes
/// that were moved.
pub fn fit(module: &Module) -> Result<u32> {
    let is_too_large = lay_out(module, 0).arguments >= STATIC_SHARED_BYTES;
    let start = if is_local_null_tested(module) { MAX_ALIGN } else { 0 };
    Ok(if is_too_large || start > 0 { move_all(module, start)?.1 } else { 0 })
}

/// Like [`fit`], but always, and after [`SCRATCH_BYTES`]. Also returns the scratch's address.
pub fn gather(module: &Module) -> Result<(Value, u32)> {
    move_all(module, SCRATCH_BYTES).map(|(all, end)| (all, end - SCRATCH_BYTES))
}

fn lay_out(module: &Module, start: u32) -> LocalLayout {
    let natural_align = |variable: Value| module.layout().align(variable.value_type()).into();
    LocalLayout::new(module, start.into(), natural_align)
}

fn move_all(module: &Module, start: u32) -> Result<(Value, u32)> {
    let LocalLayout { offsets, arguments, align } = lay_out(module, start);
    let all = module.add_variable("all_local", Type::i8().array(0), space::LOCAL).with_align(align);
    for (variable, offset) in offsets {
        variable.replace(all.const_offset(offset));
    }
    Ok((all, arguments.try_into()?))
}
