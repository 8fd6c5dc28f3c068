//! Gives a float that is out of an integer type's range one result in all variants.
//!
//! `saturate-conversions` puts conversions into LLVM's saturating form, so that constants saturate when they
//! are folded. Chars and shorts are the low bits of the int. After inlining, `expand-conversions` turns
//! the rest into plain conversions. Where the target's instruction saturates, that is all. Elsewhere a signed
//! type gets its least value and an unsigned one saturates, by a guard that a clamp makes needless:
//!
//! ```text
//! (int)x                     =>    fptosi(fabs(x) < 0x1p31f ? x : -0x1p31f)
//! (int)clamp(x, 0.f, 9.f)    =>    fptosi(clamp(x, 0.f, 9.f))
//! ```
//!
//! Needs: the first pass to run before any constant is folded. Linear in the module.

use super::Traits;
use crate::llvm::{Builder, FloatPredicate, Module, Opcode, Type, Value};

/// How far to look for a clamp.
const MAX_DEPTH: u32 = 6;

/// The conversion that an instruction makes. Clang uses LLVM's saturating form for casts.
fn opcode(instruction: Value) -> Option<Opcode> {
    match (instruction.opcode()?, instruction.intrinsic().as_deref()) {
        (Opcode::LLVMFPToSI, _) | (_, Some("fptosi.sat")) => Some(Opcode::LLVMFPToSI),
        (Opcode::LLVMFPToUI, _) | (_, Some("fptoui.sat")) => Some(Opcode::LLVMFPToUI),
        _ => None,
    }
}

fn conversions(module: &Module) -> Vec<(Value, Opcode)> {
    let instructions = module.functions().flat_map(Value::instructions);
    instructions.filter_map(|it| Some((it, opcode(it)?))).collect()
}

/// Folding would make poison of a plain conversion that is out of range.
pub fn saturate(module: &Module) {
    for (conversion, opcode) in conversions(module) {
        let (builder, x, ty) =
            (Builder::before(conversion), conversion.operand(0), conversion.ty());
        let is_short = ty.scalar().bits() < 32;
        let to = if is_short { ty.with_scalar(Type::i32()) } else { ty };
        let name =
            if is_short || opcode == Opcode::LLVMFPToSI { "fptosi.sat" } else { "fptoui.sat" };
        let result = builder.intrinsic(name, &[to, x.ty()], &[x]);
        // LLVM would merge the two steps into a conversion to the short type.
        let result = if is_short { builder.freeze(result) } else { result };
        conversion.replace(builder.resize_signed(result, ty));
    }
}

pub fn expand(module: &Module, traits: &Traits) {
    for (conversion, opcode) in conversions(module) {
        let (builder, x, ty) =
            (Builder::before(conversion), conversion.operand(0), conversion.ty());
        conversion.replace(match traits.has_saturating_conversions {
            true => builder.freeze(builder.cast(opcode, x, ty)),
            false => guard(&builder, opcode, x, ty),
        });
    }
}

fn guard(builder: &Builder, opcode: Opcode, mut x: Value, to: Type) -> Value {
    use FloatPredicate::*;
    let (bits, is_signed) = (to.scalar().bits(), opcode == Opcode::LLVMFPToSI);
    let end = f64::from(bits - u32::from(is_signed)).exp2();
    let least = if is_signed { -end } else { 0.0 };
    let needs_floor = !is_bounded(x, Side::Lower, &|bound| bound >= least, 0);
    let needs_ceiling = !is_bounded(x, Side::Upper, &|bound| bound < end, 0);
    if x.ty().scalar() == Type::f16() {
        x = builder.cast(Opcode::LLVMFPExt, x, x.ty().with_scalar(Type::f32()));
    }
    let [least, end] = [least, end].map(|bound| x.ty().const_float(bound));
    if is_signed && (needs_floor || needs_ceiling) {
        // The CPU back end matches this form.
        let size = builder.intrinsic("fabs", &[x.ty()], &[x]);
        x = builder.select(builder.fcmp(LLVMRealOLT, size, end), x, least);
    } else if needs_floor {
        x = builder.select(builder.fcmp(LLVMRealOGT, x, least), x, least);
    }
    let result = builder.cast(opcode, x, to);
    match needs_ceiling && !is_signed {
        true => builder.select(builder.fcmp(LLVMRealOLT, x, end), result, to.const_int(-1)),
        false => result,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Lower,
    Upper,
}

/// Whether a float has a bound on one side that `suffices`. NaN counts as below all numbers.
fn is_bounded(x: Value, side: Side, suffices: &dyn Fn(f64) -> bool, depth: u32) -> bool {
    use FloatPredicate::*;
    if let Some(constant) = x.as_float() {
        return suffices(constant);
    }
    let holds =
        |operand| depth < MAX_DEPTH && is_bounded(x.operand(operand), side, suffices, depth + 1);
    if x.is(Opcode::LLVMSelect) && x.operand(0).is(Opcode::LLVMFCmp) {
        let test = x.operand(0);
        // The arm that is taken when the tested value is on the right side of the limit.
        let passing =
            match (side, test.float_predicate()) {
                (Side::Lower, LLVMRealOGT | LLVMRealOGE)
                | (Side::Upper, LLVMRealOLT | LLVMRealOLE) => 1,
                (Side::Lower, LLVMRealULT | LLVMRealULE)
                | (Side::Upper, LLVMRealOGT | LLVMRealOGE) => 2,
                _ => 0,
            };
        let is_limited = |arm| {
            arm == passing
                && x.operand(arm) == test.operand(0)
                && test.operand(1).as_float().is_some_and(suffices)
        };
        return [1, 2].into_iter().all(|arm| is_limited(arm) || holds(arm));
    }
    match (x.intrinsic().as_deref(), side) {
        (Some("maxnum"), Side::Lower) => holds(0) || holds(1),
        // Of NaN and a number, these give the number.
        (Some("minnum"), Side::Upper) => {
            [0, 1].iter().any(|&at| x.operand(at).is_constant() && holds(at))
        }
        (Some("maxnum" | "minnum"), _) => holds(0) && holds(1),
        _ => false,
    }
}
