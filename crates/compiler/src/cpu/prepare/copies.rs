//! Turns short `memcpy`, `memmove` and `memset` calls into loads and stores, which vectorise.
//!
//! ```text
//! memcpy(to, from, 24)    =>    *(int6*)to = *(int6*)from
//! ```
//!
//! Needs no analysis. Linear in the kernel, as longer copies become loops.

use crate::analysis::derivation;
use crate::cpu::tuning::access::MAX_FIELDS;
use crate::cpu::tuning::private::{FILL_PIECE_BYTES, MAX_EXPANDED_COPY_BYTES, MAX_UNROLLED_PIECES};
use crate::llvm::{Builder, Opcode, Type, Value};

pub fn expand(function: Value) {
    for call in function.instructions() {
        let name = call.intrinsic();
        let Some(name @ ("memset" | "memcpy" | "memmove")) = name.as_deref() else { continue };
        let Some(size) = call.operand(2).as_uint().filter(|&size| size > 0) else { continue };
        let pointers = if name == "memset" { 0..1 } else { 0..2 };
        let align = pointers.clone().map(|index| call.param_align(index)).min().unwrap_or(1).max(1);
        let element = 1u64 << (size | u64::from(align) | 4).trailing_zeros();
        let is_private = pointers
            .flat_map(|index| derivation(call.operand(index)))
            .any(|p| p.is(Opcode::LLVMAlloca));
        let may_be_long = is_private && name != "memmove";
        let is_volatile = !call.operand(3).is_zero();
        if !is_volatile
            && (size <= element * u64::from(MAX_FIELDS)
                || may_be_long && size <= MAX_EXPANDED_COPY_BYTES)
        {
            let is_fill = name == "memset";
            let piece = if is_fill && is_private {
                FILL_PIECE_BYTES
            } else {
                element * u64::from(MAX_FIELDS)
            };
            Transfer { call, is_fill, element, align: align.min(piece as u32) }.expand(size, piece);
        }
    }
}

struct Transfer {
    call: Value,
    is_fill: bool,
    /// The bytes of an element.
    element: u64,
    align: u32,
}

impl Transfer {
    fn expand(&self, size: u64, piece: u64) {
        let mut done = 0;
        if size > MAX_UNROLLED_PIECES * piece {
            done = size - size % piece;
            let (builder, rest) = Builder::cut_before(self.call);
            builder.count(Value::i64(0), Value::i64(done as i64), piece as u32, |offset| {
                self.move_piece(&builder, offset, piece);
            });
            builder.br(rest);
        }
        let builder = Builder::before(self.call);
        for offset in (done..size).step_by(piece as usize) {
            self.move_piece(&builder, Value::i64(offset as i64), piece.min(size - offset));
        }
        self.call.erase();
    }

    fn move_piece(&self, builder: &Builder, offset: Value, bytes: u64) {
        let (scalar, count) = (Type::int(self.element as u32 * 8), (bytes / self.element) as u32);
        let at = |index| builder.gep_in_bounds(Type::i8(), self.call.operand(index), &[offset]);
        let value = if self.is_fill {
            let byte = builder.resize_unsigned(self.call.operand(1), scalar);
            builder.splat(builder.mul(byte, scalar.const_int(0x0101_0101)), count)
        } else {
            builder.load(scalar.vector(count), at(1)).with_align(self.align)
        };
        builder.store(value, at(0)).with_align(self.align);
    }
}
