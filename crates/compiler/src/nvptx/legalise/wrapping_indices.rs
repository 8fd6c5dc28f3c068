//! `hide-wrapping-indices`: works around faults of LLVM 22's code generator.
//!
//! That moves constants out of an index, and derives one address from another by the difference of their indices.
//! Both overlook that an index may wrap before it is extended. Neither looks through a `freeze`:
//!
//! ```text
//! table[(char)(i + 8)]    =>    table[freeze((char)(i + 8))],  which would have become (table + 8)[(char)i]
//! ```
//!
//! Needs: to follow LLVM's optimiser, which may drop a `freeze`. Linear in the kernel.

use ferrule_binary::code::Variant;
use rustc_hash::FxHashSet;

use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Value};

/// In a narrow launch, an `int` that wraps by a smaller constant lies outside every buffer.
const HARMLESS: u64 = (1 << 31) - Variant::NARROW_LIMIT;

pub fn hide(function: Value, is_narrow: bool) {
    let addresses = function.instructions().into_iter().filter(|it| it.is(LLVMGetElementPtr));
    // Each comes with whether its operands end up extended by their sign, as a short index does by itself.
    let mut pending: Vec<_> = addresses.map(|address| (address, true)).collect();
    let mut seen = FxHashSet::default();
    while let Some((user, is_signed)) = pending.pop() {
        let is_signed = user.is(LLVMSExt) || is_signed && !user.is(LLVMZExt);
        for (index, part) in (0..).zip(user.operands()) {
            if !part.is_instruction() || !part.ty().is_int() {
                continue;
            }
            if may_wrap(part, is_signed && (!is_narrow || has_large_constant(part))) {
                user.set_operand(index, Builder::before(user).freeze(part));
            } else if is_searched(part) && seen.insert((part, is_signed)) {
                pending.push((part, is_signed));
            }
        }
    }
}

fn is_arithmetic(value: Value) -> bool {
    matches!(value.opcode(), Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl))
}

/// Whether the code generator looks at a value's operands.
fn is_searched(value: Value) -> bool {
    is_arithmetic(value) || matches!(value.opcode(), Some(LLVMOr | LLVMSExt | LLVMZExt | LLVMTrunc))
}

fn has_large_constant(value: Value) -> bool {
    value.operands().filter_map(Value::as_int).any(|it| it.unsigned_abs() >= HARMLESS)
}

fn may_wrap(part: Value, is_signed: bool) -> bool {
    match part.ty().bits() {
        _ if part.is(LLVMLoad) || part.is(LLVMFreeze) => false,
        ..32 => true,
        64.. => false,
        _ if part.is(LLVMTrunc) => is_searched(part.operand(0)),
        _ => is_signed && (part.is(LLVMXor) || is_arithmetic(part) && !part.has_no_signed_wrap()),
    }
}
