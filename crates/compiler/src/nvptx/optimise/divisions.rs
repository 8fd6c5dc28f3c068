//! Keeps divisions from the slow forms that LLVM and the assembler would choose.
//!
//! `expand-divisions` divides floats by a reciprocal and two corrections. `hide-dividends` passes an
//! unsigned dividend through empty inline assembly. Otherwise LLVM's loop strength reduction may divide in
//! 64 bits, where the result is part of an address.
//!
//! ```text
//! x / y    =>    r = rcp(y), refined;  q = x * r, refined
//! i % 3    =>    asm("" : "+r"(i)), i % 3
//! ```
//!
//! Needs: clang's mark on the divisions that may be inexact, and to follow LLVM's optimiser, which cannot
//! see through inline assembly. Linear in the kernel.

use crate::llvm::{Builder, Opcode, Type, Value};

/// The assembler's own steps, which round correctly unless the residual underflows. For a zero or
/// extreme quotient it would call a long routine; the estimate that is used here is within 2 ulp.
const QUOTIENT: &str = "{
    .reg .f32 negated, inverse, error, size;
    .reg .pred is_normal;
    neg.f32 negated, $2;
    rcp.approx.ftz.f32 inverse, $2;
    fma.rn.f32 error, negated, inverse, 0f3f800000;
    fma.rn.f32 inverse, error, inverse, inverse;
    mul.rn.f32 $0, $1, inverse;
    fma.rn.f32 error, negated, $0, $1;
    fma.rn.f32 $0, error, inverse, $0;
    abs.f32 size, $0;
    setp.ge.f32 is_normal, size, 0f00800000;
    @is_normal bra done;
    div.full.f32 $0, $1, $2;
    done:
}";

pub fn expand(function: Value) {
    // Clang marks the divisions that need not be correctly rounded.
    let is_inexact = |it: &Value| {
        it.is(Opcode::LLVMFDiv)
            && it.ty().scalar() == Type::f32()
            && it.metadata("fpmath").is_some()
    };
    for division in function.instructions().into_iter().filter(is_inexact) {
        let (builder, operands) =
            (Builder::before(division), [0, 1].map(|at| division.operand(at)));
        division.replace(builder.each_lane(operands, |operands| {
            builder.inline_assembly(QUOTIENT, "=&f,f,f", Type::f32(), &operands, false)
        }));
    }
}

pub fn hide_dividends(function: Value) {
    for division in function.instructions() {
        if let Some(opcode @ (Opcode::LLVMUDiv | Opcode::LLVMURem)) = division.opcode()
            && !division.ty().is_vector()
            && division.ty().bits() <= 32
        {
            let builder = Builder::before(division);
            let [dividend, divisor] =
                [0, 1].map(|index| builder.resize_unsigned(division.operand(index), Type::i32()));
            let dividend = builder.inline_assembly("", "=r,0", Type::i32(), &[dividend], false);
            let result = builder.binary(opcode, dividend, divisor);
            division.replace(builder.resize_unsigned(result, division.ty()));
        }
    }
}
