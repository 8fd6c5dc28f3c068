//! `define-arithmetic`: gives one meaning to the operations that LLVM leaves open, so that no kernel traps
//! and all variants agree.
//!
//! ```text
//! a / b               =>    a / (b == 0 || (a == INT_MIN && b == -1) ? 1 : b)
//! fmuladd(a, b, c)    =>    fma(a, b, c), or a * b + c on a target without it
//! fmin(x, y)          =>    isnan(x) ? y : x > y ? y : x, unless the target orders the zeros
//! ```
//!
//! Needs: to run before arguments become constants. Linear in the module.

use super::Traits;
use crate::llvm::{Builder, FloatPredicate, IntPredicate, Module, Opcode, Type, Value};

pub fn define(module: &Module, traits: &Traits) {
    use Opcode::*;
    for instruction in module.functions().flat_map(Value::instructions) {
        match instruction.opcode() {
            Some(LLVMSDiv | LLVMSRem) => guard_division(instruction, true),
            Some(LLVMUDiv | LLVMURem) => guard_division(instruction, false),
            Some(LLVMCall) => match instruction.intrinsic().as_deref() {
                Some("fmuladd") => define_multiply_add(instruction, traits),
                Some("minnum") if !traits.has_ordered_zeros => define_min_max(instruction, true),
                Some("maxnum") if !traits.has_ordered_zeros => define_min_max(instruction, false),
                _ => {}
            },
            _ => {}
        }
    }
}

/// OpenCL gives division by zero, and of the least integer by -1, some value and no exception.
fn guard_division(division: Value, signed: bool) {
    let (dividend, divisor, ty) = (division.operand(0), division.operand(1), division.ty());
    if divisor.as_int().is_some_and(|constant| constant != 0 && constant != -1) {
        return;
    }
    let builder = Builder::before(division);
    let equals =
        |value, constant| builder.icmp(IntPredicate::LLVMIntEQ, value, ty.const_int(constant));
    let divisor = builder.freeze(divisor);
    let mut traps = equals(divisor, 0);
    if signed {
        let is_least =
            builder.freeze(equals(dividend, i64::MIN >> (64 - ty.scalar().bits().min(64))));
        traps = builder.or(traps, builder.and(equals(divisor, -1), is_least));
    }
    division.set_operand(1, builder.select(traps, ty.const_int(1), divisor));
}

fn define_multiply_add(call: Value, traits: &Traits) {
    let builder = Builder::before(call);
    let operands = [0, 1, 2].map(|index| call.operand(index));
    let contract = |[a, b, c]: [Value; 3]| match traits.has_fma {
        true => builder.intrinsic("fma", &[a.ty()], &[a, b, c]),
        false => builder.fadd(builder.fmul(a, b), c),
    };
    // Without an instruction, an exact fused half operation would be a call for each lane.
    call.replace(if call.ty().scalar() == Type::f16() && !traits.has_half_fma {
        let wide = call.ty().with_scalar(Type::f32());
        let result = contract(operands.map(|x| builder.cast(Opcode::LLVMFPExt, x, wide)));
        builder.cast(Opcode::LLVMFPTrunc, result, call.ty())
    } else {
        contract(operands)
    });
}

/// LLVM may give either of two zeros for `fmin` and `fmax`. OpenCL gives the first, unless the second
/// lies beyond it.
fn define_min_max(call: Value, is_least: bool) {
    use FloatPredicate::*;
    let (builder, x, y) = (Builder::before(call), call.operand(0), call.operand(1));
    let [keeps_x, takes_y] =
        if is_least { [LLVMRealOLE, LLVMRealOGT] } else { [LLVMRealOGE, LLVMRealOLT] };
    call.replace(if y.as_float().is_some_and(|y| !y.is_nan()) {
        builder.select(builder.fcmp(keeps_x, x, y), x, y)
    } else {
        let of_numbers = builder.select(builder.fcmp(takes_y, x, y), y, x);
        builder.select(builder.fcmp(LLVMRealUNO, x, x), y, of_numbers)
    });
}
