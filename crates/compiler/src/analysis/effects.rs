//! Tells what an instruction does besides computing a value, and so whether it may be moved, repeated or
//! run once for several work-items.
//!
//! ```text
//! x * y, sqrt(x), a load of a kernel argument     =>     a computation
//! a[i], a[i] = x                                  =>     an access, which equal addresses may share
//! atomic_inc(p), a volatile load, a barrier       =>     for each work-item
//! ```
//!
//! Needs: an inlined kernel, which calls only intrinsics, primitives and helpers. Cost:
//! constant for each instruction.

use ferrule_binary::check::FIND_FUNCTION;

use crate::library::primitive;
use crate::llvm::{Opcode, Value};

/// Intrinsics that apply to each lane, with the number of leading operands that become vectors.
pub fn lanewise_operands(intrinsic: &str) -> Option<usize> {
    Some(match intrinsic {
        "abs" | "bitreverse" | "bswap" | "canonicalize" | "ceil" | "ctlz" | "ctpop" | "cttz"
        | "fabs" | "floor" | "fptosi.sat" | "fptoui.sat" | "is.fpclass" | "nearbyint" | "rint"
        | "round" | "roundeven" | "sqrt" | "trunc" => 1,
        "copysign" | "maximum" | "maximumnum" | "maxnum" | "minimum" | "minimumnum" | "minnum"
        | "sadd.sat" | "scmp" | "smax" | "smin" | "ssub.sat" | "uadd.sat" | "ucmp" | "umax"
        | "umin" | "usub.sat" | "sadd.with.overflow" | "smul.with.overflow"
        | "ssub.with.overflow" | "uadd.with.overflow" | "umul.with.overflow"
        | "usub.with.overflow" => 2,
        "fma" | "fshl" | "fshr" => 3,
        _ => return None,
    })
}

/// The attribute of the functions that are the program's own, and not the library's.
const PROGRAM_FUNCTION: &str = "ferrule.program";

pub fn mark_program_function(function: Value) {
    function.set_string_attribute(PROGRAM_FUNCTION, "");
}

pub fn is_program_function(function: Value) -> bool {
    function.string_attribute(PROGRAM_FUNCTION).is_some()
}

/// Whether an instruction calls a helper of the program's, which may loop and reach any memory.
pub fn is_opaque_call(instruction: Value) -> bool {
    instruction.callee().is_some_and(is_program_function)
}

/// Whether a call's result follows from its arguments, and it does nothing else.
pub fn is_pure_call(call: Value) -> bool {
    let Some(callee) = call.callee() else { return false };
    if let Some(intrinsic) = call.intrinsic() {
        return lanewise_operands(&intrinsic).is_some()
            || intrinsic.starts_with("vector.reduce")
            || matches!(intrinsic.as_str(), "frexp" | "ldexp");
    }
    if callee.is_declaration() {
        return [primitive::ESTIMATE_RSQRT, FIND_FUNCTION].contains(&&*callee.name());
    }
    // The library's helpers reach other memory than their own and tables only through arguments.
    !is_program_function(callee) && callee.params().all(|param| !param.ty().is_ptr())
}

/// Whether work-items that have the same operands must still each run the instruction.
pub fn is_per_item(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => true,
        Some(LLVMLoad) => instruction.is_atomic() || instruction.is_volatile(),
        Some(LLVMCall) => !is_pure_call(instruction),
        _ => false,
    }
}

/// Whether an instruction does nothing but compute its result from its operands.
pub fn is_computation(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMLoad) => instruction.metadata("invariant.load").is_some(),
        Some(LLVMCall) => is_pure_call(instruction),
        Some(LLVMPHI | LLVMAlloca) | None => false,
        Some(_) => !instruction.ty().is_void() && !is_per_item(instruction),
    }
}

/// The address that a load, a store or an atomic operation uses.
pub fn address(instruction: Value) -> Option<Value> {
    use Opcode::*;
    match instruction.opcode()? {
        LLVMLoad | LLVMAtomicRMW | LLVMAtomicCmpXchg => Some(instruction.operand(0)),
        LLVMStore => Some(instruction.operand(1)),
        _ => None,
    }
}

/// Whether an instruction copies or fills a run of bytes.
pub fn is_bulk_access(instruction: Value) -> bool {
    matches!(instruction.intrinsic().as_deref(), Some("memcpy" | "memmove" | "memset"))
}

/// The pointers through which an instruction may reach memory.
pub fn pointers(instruction: Value) -> impl Iterator<Item = Value> {
    let args = instruction.is(Opcode::LLVMCall).then(|| instruction.args()).into_iter().flatten();
    address(instruction).into_iter().chain(args.filter(|arg| arg.ty().is_ptr()))
}

/// The value that a load or a store moves.
pub fn moved(access: Value) -> Value {
    if access.is(Opcode::LLVMStore) { access.operand(0) } else { access }
}
