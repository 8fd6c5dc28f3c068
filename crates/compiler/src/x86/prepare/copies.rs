//! Turns short `memcpy`, `memmove` and `memset` calls into loads and stores, which vectorise.

use crate::llvm::{Builder, Opcode, Type, Value};
use crate::x86::effects::derivation;

/// The most elements in one load or store.
const PIECE: u64 = 16;

/// Private arrays are worth longer copies, since a call that remains spoils their layout.
const PRIVATE_LIMIT: u64 = 1024;

pub fn expand_small_copies(function: Value) {
    for call in function.instructions() {
        let is_fill = match call.intrinsic().as_deref() {
            Some("memset") => true,
            Some("memcpy" | "memmove") => false,
            _ => continue,
        };
        let Some(size) = call.operand(2).as_uint().filter(|&size| size > 0) else { continue };
        let pointers = if is_fill { 0..1 } else { 0..2 };
        let align = pointers.clone().map(|index| call.param_align(index)).min().unwrap_or(1).max(1);
        let element = 1u64 << (size | u64::from(align) | 4).trailing_zeros();
        let is_private = pointers
            .flat_map(|index| derivation(call.operand(index)))
            .any(|p| p.is(Opcode::LLVMAlloca));
        if size <= element * PIECE || is_private && size <= PRIVATE_LIMIT {
            expand(call, is_fill, size, element, align);
        }
    }
}

fn expand(call: Value, is_fill: bool, size: u64, element: u64, align: u32) {
    let builder = Builder::before(call);
    let scalar = Type::int(element as u32 * 8);
    let at = |index, offset: u64| {
        builder.gep_in_bounds(Type::i8(), call.operand(index), &[Value::i64(offset as i64)])
    };
    let align = align.min((element * PIECE) as u32);
    // All loads come first, as the two sides may overlap.
    let pieces: Vec<_> = (0..size)
        .step_by((element * PIECE) as usize)
        .map(|offset| {
            let count = ((size - offset) / element).min(PIECE) as u32;
            let value = if is_fill {
                let byte = builder.resize_unsigned(call.operand(1), scalar);
                builder.splat(builder.mul(byte, scalar.const_int(0x0101_0101)), count)
            } else {
                builder.load(scalar.vector(count), at(1, offset)).with_align(align)
            };
            (offset, value)
        })
        .collect();
    for (offset, value) in pieces {
        builder.store(value, at(0, offset)).with_align(align);
    }
    call.erase();
}
