//! Divisions that avoid the worst of what LLVM and the assembler would make of them.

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

pub fn speed_up(function: Value) {
    for division in function.instructions() {
        match division.opcode() {
            // Clang marks the divisions that need not be correctly rounded.
            Some(Opcode::LLVMFDiv)
                if division.ty().scalar() == Type::f32()
                    && division.metadata("fpmath").is_some() =>
            {
                divide_floats(division);
            }
            Some(opcode @ (Opcode::LLVMUDiv | Opcode::LLVMURem))
                if !division.ty().is_vector() && division.ty().bits() <= 32 =>
            {
                keep_narrow(division, opcode);
            }
            _ => {}
        }
    }
}

fn divide_floats(division: Value) {
    let builder = Builder::before(division);
    division.replace(builder.each_lane([division.operand(0), division.operand(1)], |operands| {
        builder.inline_assembly(QUOTIENT, "=&f,f,f", Type::f32(), &operands, false)
    }));
}

/// Hides the dividend from loop strength reduction, which would divide in 64 bits for an address.
fn keep_narrow(division: Value, opcode: Opcode) {
    let builder = Builder::before(division);
    let [dividend, divisor] =
        [0, 1].map(|index| builder.resize_unsigned(division.operand(index), Type::i32()));
    let dividend = builder.inline_assembly("", "=r,0", Type::i32(), &[dividend], false);
    let result = builder.binary(opcode, dividend, divisor);
    division.replace(builder.resize_unsigned(result, division.ty()));
}
