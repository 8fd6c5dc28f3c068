//! `approximate-divisions`: with relaxed math, multiplies by a reciprocal where a program divides floats.
//!
//! ```text
//! x / y    =>    x * estimate_reciprocal(y)
//! x / 4    =>    x * 0.25f
//! ```
//!
//! Needs: to run before the library is linked, whose own divisions must stay exact, and before arguments
//! become constants, so that all variants agree. Linear in the module.

use super::Traits;
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::spir::RELAXED_MATH;

/// Whether all of the module was built with `-cl-fast-relaxed-math`.
pub fn is_requested(module: &Module) -> bool {
    module.functions().all(|it| it.is_declaration() || it.string_attribute(RELAXED_MATH).is_some())
}

pub fn approximate_divisions(module: &Module, traits: &Traits) {
    let Some(estimate) = traits.reciprocal_estimate else { return };
    let instructions = module.functions().flat_map(Value::instructions);
    for division in instructions.filter(|instruction| instruction.is(Opcode::LLVMFDiv)) {
        let (divisor, ty) = (division.operand(1), division.ty());
        if ty.scalar() != Type::f32() {
            continue;
        }
        let builder = Builder::before(division);
        let reciprocal = match divisor.is_constant() {
            true => builder.binary(Opcode::LLVMFDiv, ty.const_float(1.0), divisor),
            false => builder.each_lane([divisor], |lane| builder.intrinsic(estimate, &[], &lane)),
        };
        division.replace(builder.fmul(division.operand(0), reciprocal));
    }
}
