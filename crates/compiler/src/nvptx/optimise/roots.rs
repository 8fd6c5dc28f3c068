//! `flush-roots`: drops the handling of subnormal numbers from roots that never get one.
//!
//! That handling is three of the four instructions of `rsqrt`. A sum of squares and a positive normal
//! number is at least that number, or NaN:
//!
//! ```text
//! rsqrt(x * x + y * y + 0.01f)    =>    rsqrt.approx.ftz
//! ```
//!
//! In a loop the number may be an argument, whose value the code then relies on.
//!
//! Needs: the launch block's loads. Each root looks at [`MAX_DEPTH`] levels of its operand.

use rustc_hash::FxHashMap;

use crate::analysis::{Graph, launch_block};
use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::lower::Assumptions;

const MAX_DEPTH: u32 = 6;

pub fn flush(module: &Module, function: Value, assumptions: &mut Assumptions) {
    let calls = ["rsqrt", "sqrt"]
        .map(|name| (name, module.calls_to(&format!("llvm.nvvm.{name}.approx.f"))));
    let calls =
        calls.into_iter().flat_map(|(name, calls)| calls.into_iter().map(move |it| (name, it)));
    let calls: Vec<_> = calls.filter(|(_, call)| call.block().function() == function).collect();
    let Some(graph) = (!calls.is_empty()).then(|| Graph::new(function)).flatten() else { return };
    let offsets: FxHashMap<_, _> = launch_block::loads(function, module.layout()).collect();
    let in_loops: rustc_hash::FxHashSet<_> = graph.instructions_in_loops().collect();
    for (name, call) in calls {
        let Some(floor) = floor(call.operand(0), MAX_DEPTH) else { continue };
        let offset = offsets.get(&floor).copied().filter(|_| in_loops.contains(&call));
        let offered = offset.and_then(|offset| assumptions.offered().known_word(offset));
        let number = floor.as_float().map(|it| it as f32).or(offered.map(f32::from_bits));
        if number.is_some_and(|number| number >= f32::MIN_POSITIVE) && floor.ty() == Type::f32() {
            offset.inspect(|&offset| _ = assumptions.word(offset));
            let flushed = format!("nvvm.{name}.approx.ftz.f");
            call.replace(Builder::before(call).intrinsic(&flushed, &[], &[call.operand(0)]));
        }
    }
}

/// The one term of a sum that is not a square.
fn floor(sum: Value, depth: u32) -> Option<Value> {
    let mut others = Vec::new();
    other_terms(sum, depth, &mut others);
    (others.len() == 1).then(|| others[0])
}

fn other_terms(value: Value, depth: u32, found: &mut Vec<Value>) {
    let is_square = || value.operand(0) == value.operand(1);
    match (value.opcode(), value.intrinsic().as_deref()) {
        _ if depth == 0 => found.push(value),
        (Some(Opcode::LLVMFMul), _) if is_square() => {}
        (_, Some("fma")) if is_square() => other_terms(value.operand(2), depth - 1, found),
        (Some(Opcode::LLVMFAdd), _) => {
            value.operands().for_each(|term| other_terms(term, depth - 1, found));
        }
        _ => found.push(value),
    }
}
