//! Optimises a region that runs one work-item at a time, which may have loops and vectors of its own.
//!
//! ```text
//! for (i = 0; i < n; i++) sum += row[i];    =>    for (i = 0; i < n; i += 8) sums += vload8(0, row + i);
//! ```
//!
//! Needs: control flow. LLVM's vectorisers take quadratic time, so long regions are left alone.

use anyhow::Result;

use super::{Planner, cost};
use crate::analysis::Graph;
use crate::cpu::parameters::Parameter;
use crate::cpu::prepare::axes;
use crate::cpu::tuning::build_time::MAX_SCALAR_OPTIMISED_LENGTH;
use crate::llvm::{Opcode, Type, Value};
use crate::lower::canonical_graph;

fn may_gain(function: Value) -> bool {
    let instructions = function.instructions();
    instructions.len() <= MAX_SCALAR_OPTIMISED_LENGTH
        && (Graph::new(function).is_none_or(|graph| graph.has_loops())
            || instructions.iter().any(|instruction| instruction.is(Opcode::LLVMInsertElement)))
}

/// `function` is the planner's region, or a copy of it.
pub fn optimise(planner: &Planner, function: Value) -> Result<()> {
    let machine = &planner.kernel.machine;
    if !may_gain(function) {
        return Ok(());
    }
    function.run_passes("slp-vectorizer", Some(machine))?;
    // Unrolling by a count that only the run knows adds a second unpredictable exit to short loops. Code
    // in groups of one is written for a CPU, and its loops are long.
    let offered = planner.kernel.lowered.assumptions.offered();
    let is_alone = (0..3).all(|it| offered.known_word(axes::size_offset(it)) == Some(1));
    let runtime = if is_alone { "runtime" } else { "no-runtime" };
    let passes = format!("instcombine<no-verify-fixpoint>,loop-unroll<O2;{runtime}>");
    function.run_passes(&passes, Some(machine))
}

/// The cycles of the region after [`optimise`], which puts together again the vectors that built-in
/// functions take apart.
pub(super) fn optimised_cost(planner: &Planner) -> Result<f32> {
    let (function, kernel) = (planner.fresh_copy()?.function, planner.kernel);
    vectorise_loops(planner, function)?;
    optimise(planner, function)?;
    let cycles = cost::scalar(&canonical_graph(function)?, kernel.isa);
    function.erase();
    Ok(cycles)
}

/// Whether LLVM vectorises a loop within one work-item, as it can a sum of integers.
pub(super) fn has_vector_loop(planner: &Planner) -> Result<bool> {
    let function = planner.fresh_copy()?.function;
    let is_vector_result = |it: &Value| match it.opcode() {
        Some(Opcode::LLVMPHI) => it.ty().is_vector(),
        Some(Opcode::LLVMStore) => it.operand(0).ty().is_vector(),
        _ => false,
    };
    let count = || function.instructions().into_iter().filter(is_vector_result).count();
    let before = count();
    vectorise_loops(planner, function)?;
    let has_more = count() > before;
    function.erase();
    Ok(has_more)
}

/// LLVM 22's loop vectoriser may take a counter that is cut short, as in `i % 4`, for one that keeps
/// rising. So it gets no function in which a loop cuts anything but loaded values.
pub fn vectorise_loops(planner: &Planner, function: Value) -> Result<()> {
    use Opcode::*;
    if !may_gain(function) {
        return Ok(());
    }
    let may_wrap = |it: Value| {
        matches!(it.opcode(), Some(LLVMAnd | LLVMURem | LLVMTrunc | LLVMAShr))
            && !it.operand(0).is(LLVMLoad)
            && it.ty() != Type::i1()
    };
    let is_safe =
        Graph::new(function).is_some_and(|graph| !graph.instructions_in_loops().any(may_wrap));
    let passes = if is_safe { "loop(indvars),loop-vectorize" } else { "loop(indvars)" };
    let private = Parameter::Private as u32;
    // Work-items that never stop halfway all use one slot, so their arrays are contiguous. No pointer
    // into it can be left over from an earlier region.
    if planner.is_whole_kernel() && planner.kernel.found.coroutines.is_none() {
        Parameter::Slots.param(function).replace_uses(Value::i64(1));
        Parameter::Slot.param(function).replace_uses(Value::i64(0));
        if function.param(private).is_used() {
            function.add_param_attribute(private, "noalias", 0);
            function
                .run_passes("instcombine<no-verify-fixpoint>", Some(&planner.kernel.machine))?;
        }
    }
    function.run_passes(passes, Some(&planner.kernel.machine))?;
    function.remove_param_attribute(private, "noalias");
    Ok(())
}
