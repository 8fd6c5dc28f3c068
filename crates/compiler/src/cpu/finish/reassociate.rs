//! Reduces the height of trees of integer operations, whose latency is all that counts for a work-item
//! that runs alone. The operand that is ready last is combined last:
//!
//! ```text
//! (late ^ a) ^ b    =>    late ^ (a ^ b)
//! ```
//!
//! LLVM does so only while all three are in registers.
//!
//! Needs no analysis. Linear in the function.

use rustc_hash::FxHashMap;

use crate::cpu::tuning::cycles::LOAD_LATENCY;
use crate::llvm::{Builder, Module, Opcode, Value};

pub fn shorten_chains(module: &Module, function: Value) {
    for block in function.blocks() {
        // When each value is ready, counted from the start of the block.
        let mut times: FxHashMap<Value, u32> = FxHashMap::default();
        for instruction in
            block.instructions().filter(|it| !it.is(Opcode::LLVMPHI)).collect::<Vec<_>>()
        {
            let time = |value: &Value| times.get(value).copied().unwrap_or(0);
            let mut made = vec![instruction];
            if let Some((opcode, inner, [late, a, b])) = reorderable(instruction, &time) {
                let builder = Builder::before(instruction);
                let early = builder.binary(opcode, a, b);
                made = vec![early, builder.binary(opcode, late, early)];
                instruction.replace(made[1]);
                times.remove(&inner);
                inner.erase();
            }
            for value in made.into_iter().filter(|value| value.is_instruction()) {
                let start = value.operands().filter_map(|operand| times.get(&operand)).max();
                let latency = if value.is(Opcode::LLVMLoad) { LOAD_LATENCY } else { 1 };
                times.insert(value, start.unwrap_or(&0) + latency);
            }
        }
    }
    function.instructions().into_iter().for_each(|sum| keep_constant_early(module, sum));
}

/// The code generator would move a constant to the end of a chain of vector sums, unless it is loaded.
fn keep_constant_early(module: &Module, sum: Value) {
    let is_vector_sum = |value: &Value| value.is(Opcode::LLVMAdd) && value.ty().is_vector();
    if !is_vector_sum(&sum)
        || !sum.operand(1).is_constant()
        || !sum.users().iter().all(is_vector_sum)
    {
        return;
    }
    sum.set_operand(1, Builder::before(sum).load_constant(module, sum.operand(1)));
}

/// The operation, its inner instruction and its three terms, if one of the inner two is the last to be ready.
fn reorderable(outer: Value, time: &dyn Fn(&Value) -> u32) -> Option<(Opcode, Value, [Value; 3])> {
    use Opcode::*;
    let opcode =
        outer.opcode().filter(|it| matches!(it, LLVMAdd | LLVMMul | LLVMAnd | LLVMOr | LLVMXor))?;
    let by_time = |of: Value| {
        let mut operands = [of.operand(0), of.operand(1)];
        operands.sort_by_key(time);
        operands
    };
    let [b, inner] = by_time(outer);
    if !inner.is(opcode) || inner.block() != outer.block() || inner.users().len() > 1 {
        return None;
    }
    let [a, late] = by_time(inner);
    // Scalar constants are left where addresses can take them in.
    let may_move = !b.is_constant() || b.ty().is_vector();
    let gains = time(&late) > time(&a).max(time(&b)) + LOAD_LATENCY && may_move;
    gains.then_some((opcode, inner, [late, a, b]))
}
