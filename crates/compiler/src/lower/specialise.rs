//! `specialise`: replaces loads from the launch block with the values that the variant knows.
//!
//! ```text
//! for (i = 0; i < n; i++) a[i] = seed;    =>    for (i = 0; i < 1024; i++) a[i] = seed;
//! ```
//!
//! Each value that is taken ties the code to launches that have it. So an argument is taken only if it
//! decides a branch, an address or a divisor. Fields of the header that stay unknown get their ranges.
//!
//! Needs: an inlined kernel. Each load of an integer argument takes a search that is linear in the kernel.

use std::mem::offset_of;

use ferrule_binary::abi::{LaunchHeader, MAX_GROUP_SIZE};
use ferrule_binary::code::Variant;
use rustc_hash::FxHashSet;

use super::assumptions::{Assumptions, HEADER_SIZE};
use crate::analysis::launch_block;
use crate::llvm::{Module, Opcode, Type, Value};

pub fn fold_known_words(module: &Module, function: Value, assumptions: &mut Assumptions) {
    for (load, offset) in launch_block::loads(function, module.layout()) {
        load.set_metadata("invariant.load", Some(Value::node(&[])));
        let worthwhile = load.ty().scalar().is_int()
            && (offset < HEADER_SIZE || affects_control_or_address(load));
        match worthwhile.then(|| read(assumptions, offset, load.ty())).flatten() {
            Some(constant) => load.replace(constant),
            None => bound_header_field(load, offset as usize, assumptions.narrow()),
        }
    }
}

/// Knowing that ids are not negative, the optimiser keeps index arithmetic in a form with strides.
fn bound_header_field(load: Value, offset: usize, narrow: bool) {
    let (local_sizes, end) =
        (offset_of!(LaunchHeader, local_size), offset_of!(LaunchHeader, work_dim));
    let range = match load.ty() {
        ty if ty == Type::i64() && narrow && offset < local_sizes => {
            [0, Variant::NARROW_LIMIT as i64]
        }
        ty if ty == Type::i32() && (local_sizes..end).contains(&offset) => {
            [1, i64::from(MAX_GROUP_SIZE) + 1]
        }
        _ => return,
    };
    load.set_metadata("range", Some(Value::node(&range.map(|limit| load.ty().const_int(limit)))));
}

fn read(assumptions: &mut Assumptions, offset: u32, ty: Type) -> Option<Value> {
    let size = ty.scalar().bits() / 8;
    if !(1..=8).contains(&size) {
        return None;
    }
    let lanes = (0..ty.lanes())
        .map(|lane| {
            Some(ty.scalar().const_int(assumptions.bytes(offset + lane * size, size)? as i64))
        })
        .collect::<Option<Vec<_>>>()?;
    Some(if ty.is_vector() { Value::vector(&lanes) } else { lanes[0] })
}

/// Whether an integer reaches a comparison, an address or a divisor. Others, such as seeds and
/// coefficients, gain nothing as constants and tend to change from launch to launch.
fn affects_control_or_address(value: Value) -> bool {
    use Opcode::*;
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for user in value.users() {
            match user.opcode() {
                Some(LLVMICmp | LLVMSwitch | LLVMGetElementPtr | LLVMIntToPtr) => return true,
                Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem) if user.operand(1) == value => {
                    return true;
                }
                _ if user.ty().scalar().is_int() && seen.insert(user) => pending.push(user),
                _ => {}
            }
        }
    }
    false
}
