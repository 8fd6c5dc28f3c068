//! The shape of an instruction's result, given those of its operands.

use ferrule_binary::abi::MAX_GROUP_SIZE;

use super::{Lanes, Premises, Shape};
use crate::analysis::effects;
use crate::library::primitive;
use crate::llvm::{Opcode, Value};

/// Metadata on a load: the stride that its values had when they were stored.
pub const STRIDE_HINT: &str = "ferrule.stride";

/// A stride stays exact through an extension only while a whole group spans less than this, which is
/// the room that `Variant::NARROW_LIMIT` leaves.
const MAX_SPAN: u64 = 1 << 24;

/// Wrap-around with a shorter period than this breaks a guess in most vectors.
const MIN_PERIOD: u64 = 16;

pub fn shape_of(instruction: Value, premises: Premises, shape: &dyn Fn(Value) -> Shape) -> Shape {
    let operand = |index| shape(instruction.operand(index)).lanes;
    let per_row = instruction.operands().any(|operand| shape(operand).per_row);
    let callee = instruction.callee().map(Value::name);
    match callee.as_deref() {
        Some(primitive::BALLOT | primitive::BALLOT_HIGH) => return Shape::ROW,
        Some(primitive::SHUFFLE)
            if operand(0) == Lanes::Stride(0) || operand(1) == Lanes::Stride(0) =>
        {
            return Shape::ROW;
        }
        _ if effects::is_per_item(instruction) => return Shape::VARYING,
        // A helper may trap on the operands of a row that is off, so it runs for each lane that is on.
        Some(_) if per_row && instruction.callee().is_some_and(|it| !it.is_declaration()) => {
            return Shape::VARYING;
        }
        _ => {}
    }
    let all =
        |test: fn(Lanes) -> bool| instruction.operands().all(|operand| test(shape(operand).lanes));
    let lanes = if all(|lanes| lanes == Lanes::Stride(0)) {
        Lanes::Stride(0)
    } else if all(|lanes| lanes.guess() == Some(0)) {
        Lanes::Likely(0)
    } else if instruction.ty().is_int() && instruction.ty().bits() >= 8 || instruction.ty().is_ptr()
    {
        let unused_bits = 64u32.saturating_sub(instruction.ty().bits());
        strided(instruction, premises, shape)
            .map(|stride| Some(stride << unused_bits >> unused_bits))
    } else {
        Lanes::Any
    };
    Shape { lanes, per_row }
}

/// For an integer or a pointer with an operand that varies along the row.
fn strided(instruction: Value, premises: Premises, shape: &dyn Fn(Value) -> Shape) -> Lanes {
    use Opcode::*;
    let operand = |index| shape(instruction.operand(index)).lanes;
    let constant = || instruction.operand(1).as_int();
    let sum = |a: Lanes, b: Lanes| a.zip(b, |a, b| Some(a.wrapping_add(b)));
    // The stride of whichever operand has one.
    let either = |a: Lanes, b: Lanes| {
        a.zip(b, |a, b| (a == b || b == 0).then_some(a).or((a == 0).then_some(b)))
    };
    let Some(opcode) = instruction.opcode() else { return Lanes::Any };
    match opcode {
        LLVMAdd => sum(operand(0), operand(1)),
        LLVMOr if instruction.is_disjoint() => sum(operand(0), operand(1)),
        LLVMSub => operand(0).zip(operand(1), |a, b| Some(a.wrapping_sub(b))),
        LLVMXor if constant() == Some(-1) => operand(0).map(|stride| Some(stride.wrapping_neg())),
        LLVMMul => operand(0).map(|stride| Some(stride.wrapping_mul(constant()?))),
        LLVMShl => operand(0).map(|stride| stride.checked_shl(constant()?.try_into().ok()?)),
        LLVMTrunc | LLVMFreeze | LLVMPtrToInt | LLVMAddrSpaceCast => operand(0),
        LLVMIntToPtr if instruction.operand(0).ty().bits() == 64 => operand(0),
        LLVMZExt | LLVMSExt if extends_exactly(instruction, operand(0), premises) => operand(0),
        LLVMZExt | LLVMSExt => operand(0).as_guess(),
        LLVMGetElementPtr => instruction.gep_terms(premises.layout).1.into_iter().fold(
            operand(0),
            |total, (index, scale)| {
                let lanes = shape(index).lanes;
                let exact = index.ty().bits() == 64 || lanes == Lanes::Stride(0);
                let lanes = if exact { lanes } else { lanes.as_guess() };
                sum(total, lanes.map(|stride| Some(stride.wrapping_mul(scale))))
            },
        ),
        LLVMSelect if operand(0) == Lanes::Stride(0) => {
            operand(1).zip(operand(2), |a, b| (a == b).then_some(a))
        }
        // As at a mirrored border, most vectors take one arm whole, and mostly the one that rises slowly.
        LLVMSelect => operand(1)
            .zip(operand(2), |a, b| {
                [a, b].into_iter().min_by_key(|&it| (it == 0, it < 0, it.unsigned_abs()))
            })
            .as_guess(),
        LLVMLoad => {
            let hint = instruction.metadata(STRIDE_HINT).and_then(|node| node.operand(0).as_int());
            hint.map_or(Lanes::Any, Lanes::Likely)
        }
        LLVMCall
            if matches!(
                instruction.intrinsic().as_deref(),
                Some("smin" | "smax" | "umin" | "umax" | "usub.sat" | "abs")
            ) =>
        {
            either(operand(0), operand(1)).as_guess()
        }
        LLVMAnd | LLVMOr | LLVMXor if operand(0).guess() == Some(0) => operand(1).as_guess(),
        LLVMAnd | LLVMOr | LLVMXor | LLVMURem | LLVMSRem | LLVMUDiv | LLVMSDiv | LLVMLShr
        | LLVMAShr
            if operand(1).guess() == Some(0) =>
        {
            operand(0).map(|stride| periodic(opcode, stride, constant())).as_guess()
        }
        _ => Lanes::Any,
    }
}

/// The usual stride after an operation that cuts a strided value into blocks. The size of the blocks
/// follows from `constant`, and is taken to be large if that is unknown.
fn periodic(opcode: Opcode, stride: i64, constant: Option<i64>) -> Option<i64> {
    use Opcode::*;
    let span = stride.unsigned_abs().checked_mul(MIN_PERIOD)?;
    let low_bits = span.checked_next_power_of_two()? as i64 - 1;
    let divide = |divisor: i64| match stride.checked_rem(divisor)? {
        0 => Some(stride / divisor),
        _ => (divisor.unsigned_abs() >= span).then_some(0),
    };
    match (opcode, constant) {
        (LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr, None) => Some(0),
        (_, None) => Some(stride),
        (LLVMUDiv | LLVMSDiv, Some(divisor)) => divide(divisor),
        (LLVMLShr | LLVMAShr, Some(shift)) => divide(1i64.checked_shl(shift.try_into().ok()?)?),
        (LLVMURem | LLVMSRem, Some(divisor)) => (divisor.unsigned_abs() >= span).then_some(stride),
        (LLVMAnd, Some(bits)) if bits & low_bits == 0 => Some(0),
        (LLVMAnd, Some(bits)) => {
            (!bits & low_bits & -(1 << stride.trailing_zeros().min(62)) == 0).then_some(stride)
        }
        (LLVMXor, Some(bits)) if bits & low_bits == low_bits => stride.checked_neg(),
        (_, Some(bits)) => (bits & low_bits == 0).then_some(stride),
    }
}

/// Whether no active lane is parted from the first lane by a wrap of the narrow type. The first lane
/// may be inactive and hold, say, -1, so the widener always extends it with its sign.
fn extends_exactly(extension: Value, source: Lanes, premises: Premises) -> bool {
    let Some(stride) = source.stride() else { return false };
    if extension.operand(0).ty().bits() != 32
        || stride.unsigned_abs() >= MAX_SPAN / u64::from(MAX_GROUP_SIZE)
    {
        return false;
    }
    let rises_from_zero =
        stride > 0 && extension.is(Opcode::LLVMZExt) && extension.is_non_negative();
    // An index within an allocation of a narrow launch is far from both ends of an int. Offsets from
    // pointers of unknown origin have lost their `inbounds`.
    let is_index = |user: &Value| user.is(Opcode::LLVMGetElementPtr) && user.is_in_bounds();
    rises_from_zero || premises.narrow && extension.users().iter().all(is_index)
}
