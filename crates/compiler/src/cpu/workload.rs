//! Describes a kernel's loops, so that the runtime can tell before a launch that a single group
//! would stay too long in quick code, which it cannot leave.
//!
//! ```text
//! for (i = 0; i < 4 * n; i += 2) ...    =>    (4 * n - 0) / 2 iterations, for the n of the launch block
//! ```
//!
//! A loop is counted where a counter is compared with a limit at one of its exits, and start, limit and
//! step are arithmetic on constants and the launch block. This is a guess: it ignores other exits,
//! branches around the loop and overflow.
//!
//! Needs: control flow, induction. Linear in the kernel.

use ferrule_binary::code::workload::{Loop, Number, Operator, Workload};
use rustc_hash::FxHashMap;

use crate::analysis::conditions::{self, Comparison};
use crate::analysis::induction::Counter;
use crate::analysis::{Graph, NodeId, launch_block};
use crate::cpu::tuning::build_time::MAX_WORKLOAD_DEPTH;
use crate::llvm::{Layout, Opcode, Value};

/// What each load from the launch block reads.
type Fields = FxHashMap<Value, Number>;

pub fn describe(function: Value, layout: Layout) -> Workload {
    let Some(graph) = Graph::new(function).filter(Graph::has_loops) else {
        return Workload::default();
    };
    let field = |(load, offset): (Value, u32)| {
        (load, Number::Field { offset, bytes: layout.size(load.ty()) as u32 })
    };
    let fields: Fields = launch_block::loads(function, layout).map(field).collect();
    let (mut loops, mut indices) = (Vec::<Loop>::new(), FxHashMap::default());
    for &node in &graph.order {
        let outer = graph.nodes[node].parent.map(|outer| indices[&outer]);
        if graph.is_loop(node) {
            indices.insert(node, loops.len());
            loops.push(Loop { outer, instructions: 0, passes: None });
        } else if let Some(around) = outer.map(|outer| &mut loops[outer]) {
            around.instructions += graph.blocks[node].instructions().count() as u32;
            around.passes =
                around.passes.take().or_else(|| iterations_until_exit(&graph, node, &fields));
        }
    }
    Workload { loops }
}

/// The iterations of the loop around `block`, if the block leaves it by testing a counter.
fn iterations_until_exit(graph: &Graph, block: NodeId, fields: &Fields) -> Option<Number> {
    let (loop_id, block) = (graph.nodes[block].parent?, graph.blocks[block]);
    let (test, stays) = conditions::branch_towards(block, |to| graph.contains(loop_id, to))?;
    let passes = |Comparison { left, right: limit, .. }| {
        let tested = without_casts(left);
        let phi = if is_step(tested) { tested.operand(0) } else { tested };
        let counter = Counter::of(phi).filter(|_| phi.block() == graph.header(loop_id))?;
        let next = Some(counter.next).filter(|&next| is_step(next))?;
        // A start that is not known is most often a work-item's id.
        let start = number(counter.starts().next()?, fields, 0).unwrap_or(Number::Constant(0));
        let (limit, step) = (number(limit, fields, 0)?, number(next.operand(1), fields, 0)?);
        let ends = if next.is(Opcode::LLVMAdd) { [limit, start] } else { [start, limit] };
        let distance = Number::Binary(Operator::Subtract, ends.into());
        Some(Number::Binary(Operator::Divide, [distance, step].into()))
    };
    Comparison::of(test, stays)?.both_ways().into_iter().find_map(passes)
}

fn is_step(value: Value) -> bool {
    value.is(Opcode::LLVMAdd) || value.is(Opcode::LLVMSub)
}

fn without_casts(mut value: Value) -> Value {
    while matches!(value.opcode(), Some(Opcode::LLVMSExt | Opcode::LLVMZExt | Opcode::LLVMTrunc)) {
        value = value.operand(0);
    }
    value
}

fn number(value: Value, fields: &Fields, depth: u32) -> Option<Number> {
    use Opcode::*;
    let value = without_casts(value);
    if let Some(constant) = value.as_int() {
        return Some(Number::Constant(constant));
    }
    let operator = match value.opcode().filter(|_| depth < MAX_WORKLOAD_DEPTH)? {
        LLVMLoad => return fields.get(&value).cloned(),
        LLVMAdd => Operator::Add,
        LLVMSub => Operator::Subtract,
        LLVMMul => Operator::Multiply,
        LLVMSDiv | LLVMUDiv => Operator::Divide,
        LLVMShl => Operator::ShiftLeft,
        LLVMAShr | LLVMLShr => Operator::ShiftRight,
        _ => return None,
    };
    let [left, right] = [0, 1].map(|index| number(value.operand(index), fields, depth + 1));
    Some(Number::Binary(operator, [left?, right?].into()))
}

#[cfg(test)]
mod tests {
    use ferrule_binary::code::{Body, Target, Variant};
    use ferrule_binary::isa::Isa;

    /// The guess for a kernel whose argument `n` is 1000.
    fn instructions(loops: &str) -> u64 {
        let source = format!("kernel void k(int n, global int* o) {{ {loops} *o = *o * *o + 1; }}");
        let program = crate::front::build_source(&source, "").unwrap();
        let (info, target) = (&program.kernels[0], Target::Cpu(Isa::host()));
        let mut block = vec![0; info.block_size as usize];
        block[info.args[0].offset as usize..][..4].copy_from_slice(&1000_i32.to_le_bytes());
        let variant = Variant { quick: true, narrow: true, ..Variant::default() };
        let Body::Cpu(code) = crate::generate(&program, 0, &target, &variant).unwrap().body else {
            unreachable!("the target is a CPU")
        };
        code.workload.instructions(&block)
    }

    #[test]
    fn given_counted_loops_then_the_guess_follows_their_passes() {
        for (loops, passes) in [
            ("for (int i = 0; i < n; i++)", 1000),
            ("for (ulong i = get_global_id(0); 4 * n > i; i += 2)", 2000),
            ("while (n--)", 1000),
            ("for (uint i = n; i != 0; i -= 4)", 250),
            ("for (int i = 0; i < n; i++) for (int j = 0; j < 5000; j++)", 5_000_000),
            ("for (int i = 1; i < n; i *= 2)", 1),
            ("for (int i = 0; i < o[1]; i++)", 1),
        ] {
            let guess = instructions(loops);
            assert!((4 * passes..40 * passes).contains(&guess), "{loops}: {guess}");
        }
    }
}
