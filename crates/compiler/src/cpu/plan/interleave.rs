//! Chooses how many work-items a step runs: the lanes in a vector, and the vectors side by side.
//!
//! One vector's chain of dependent instructions leaves the processor idle, so a step runs several:
//!
//! ```text
//! for (...) x = x * x + c;    =>    for (...) x0 = x0 * x0 + c0, x1 = x1 * x1 + c1, ...;
//! ```
//!
//! Needs: a [`VectorPlan`]. Linear in the region.

use rustc_hash::{FxHashMap, FxHashSet};

use super::step::MAX_LANES;
use super::vector::VectorPlan;
use super::{cost, divergence};
use crate::analysis::effects;
use crate::analysis::uniformity::Lanes;
use crate::cpu::tuning::step::*;
use crate::llvm::{Opcode, Value};

/// The width at which a region that mostly works on chars or shorts fills its registers.
pub fn width_for_short_types(plan: &VectorPlan, columns: Option<u32>) -> u32 {
    let width = plan.step.width;
    if plan.accesses.values().any(|access| access.is_scattered()) {
        return width;
    }
    let results = plan.instructions().map(effects::moved).filter(|&it| plan.registers(it) > 0);
    let sizes: Vec<_> =
        results.map(|it| it.ty().scalar().bits()).filter(|&bits| bits > 1).collect();
    let mostly = |bits: &u32| 2 * sizes.iter().filter(|&size| size <= bits).count() > sizes.len();
    let factor = [8, 16].into_iter().find(mostly).map_or(1, |bits| 32 / bits);
    let dividing = columns.map_or(MAX_LANES, |columns| 1 << columns.trailing_zeros());
    (width * factor).min(dividing).min(MAX_LANES).max(width)
}

/// Whether more lanes from one row would evict each other from the cache.
pub fn crowds_cache_sets(plan: &VectorPlan) -> bool {
    let pointers = plan.instructions().filter_map(effects::address);
    let mut strides = pointers.filter_map(|pointer| plan.uniformity.shape(pointer).lanes.guess());
    strides.any(|stride| stride != 0 && stride % CACHE_CONFLICT_STRIDE == 0)
}

/// How many parts keep the processor busy without running out of registers or growing too long.
pub fn parts(plan: &VectorPlan) -> u32 {
    let width = plan.step.width;
    let hot = hot_instructions(plan);
    let length: u32 = hot.iter().map(|&it| plan.registers(it)).sum();
    // Loops and gathers have waits of their own, which further parts still hide.
    let waits = plan.graph.has_loops() || plan.accesses.values().any(|it| it.is_scattered());
    if !waits && spills(plan) {
        return 1;
    }
    let is_chain = longest_chain(plan, &hot) * CHAIN_BREADTH >= length;
    let max_length = if is_chain { MAX_CHAIN_LENGTH } else { MAX_LENGTH };
    let mut parts = match mostly_moves_data(plan, length) {
        true if TWO_PART_COPY_LENGTH.contains(&length) => 2,
        true => 1,
        false => MAX_PARTS.min(power_of_two_up_to((max_length - 1) / length.max(1))),
    };
    if idles_without_loads(plan) {
        parts = parts.min(MAX_DATA_DEPENDENT_LANES.div_ceil(width));
    }
    if mostly_takes_two_registers(plan) {
        parts = parts.min(MAX_PARTS / 2);
    }
    let fitting = plan.isa.vector_registers / register_pressure(plan).max(1);
    parts.min(power_of_two_up_to(fitting)).min(MAX_LANES / width)
}

fn hot_instructions(plan: &VectorPlan) -> Vec<Value> {
    let blocks = plan.graph.blocks.iter().zip(cost::cold_nodes(&plan.graph));
    blocks.filter(|(_, is_cold)| !is_cold).flat_map(|(block, _)| block.instructions()).collect()
}

/// Whether even one part needs more registers than there are.
pub fn spills(plan: &VectorPlan) -> bool {
    most_live_registers(plan, &hot_instructions(plan)) > plan.isa.vector_registers
}

fn power_of_two_up_to(most: u32) -> u32 {
    1 << most.max(1).ilog2()
}

/// The most vector instructions that each wait for the one before.
fn longest_chain(plan: &VectorPlan, instructions: &[Value]) -> u32 {
    let mut depths = FxHashMap::<Value, u32>::default();
    for &instruction in instructions {
        let before = instruction.operands().filter_map(|it| depths.get(&it).copied()).max();
        depths.insert(instruction, before.unwrap_or(0) + plan.registers(instruction).min(1));
    }
    depths.into_values().max().unwrap_or(0)
}

/// The registers that one part needs where most results of arithmetic on floats wait for their use. Code
/// that fills them all has that many chains of its own, and further parts would only be spilled.
fn most_live_registers(plan: &VectorPlan, instructions: &[Value]) -> u32 {
    let (mut live, mut count, mut most) = (FxHashSet::default(), 0, 0);
    let is_result = |it: &Value| it.is_instruction() && it.ty().scalar().is_float();
    for &instruction in instructions.iter().rev() {
        count -= if live.remove(&instruction) { plan.registers(instruction) } else { 0 };
        if !instruction.is(Opcode::LLVMPHI) {
            let new = instruction.operands().filter(is_result).filter(|&it| live.insert(it));
            count += new.map(|it| plan.registers(it)).sum::<u32>();
        }
        most = most.max(count);
    }
    most
}

/// Straight code that mostly moves data has no chains to overlap, and more streams slow it.
fn mostly_moves_data(plan: &VectorPlan, length: u32) -> bool {
    let hidden = |access: Value| {
        Some(match plan.uniformity.shape(effects::address(access)?).lanes {
            Lanes::Stride(0) => 0,
            Lanes::Any => HIDDEN_BY_GATHER,
            _ if access.is(Opcode::LLVMStore) => HIDDEN_BY_STORE,
            _ => HIDDEN_BY_LOAD,
        })
    };
    !plan.graph.has_loops() && length < plan.instructions().filter_map(hidden).sum()
}

/// Each further lane makes a loop that data ends run longer, which only the latency of loads repays.
fn idles_without_loads(plan: &VectorPlan) -> bool {
    let graph = &plan.graph;
    graph.loops().any(|it| divergence::data_ends_loop(plan, it))
        && !graph.instructions_in_loops().any(|it| it.is(Opcode::LLVMLoad))
}

/// Doubles and longs take two registers a part, which is as good as two parts.
pub fn mostly_takes_two_registers(plan: &VectorPlan) -> bool {
    let numbers = plan.instructions().filter(|it| !it.ty().is_ptr() && !it.ty().is_vector());
    let counts = numbers.map(|value| plan.registers(value)).filter(|&count| count > 0);
    counts.map(|count| if count > 1 { 1 } else { -1 }).sum::<i32>() > 0
}

/// The registers that one part keeps from iteration to iteration in the busiest loop. A long
/// loop hardly notices that those are spilled.
fn register_pressure(plan: &VectorPlan) -> u32 {
    let graph = &plan.graph;
    let mut held = vec![FxHashSet::default(); graph.nodes.len()];
    let mut lengths = vec![0; graph.nodes.len()];
    for (node, block) in graph.blocks.iter().enumerate() {
        let Some(in_loop) = graph.nodes[node].parent else { continue };
        lengths[in_loop] += block.instructions().map(|it| plan.registers(it)).sum::<u32>();
        if graph.nodes[in_loop].header == node {
            held[in_loop].extend(block.phis());
        }
        let is_outside = |value: &Value| {
            value.is_instruction()
                && graph.loops_around(graph.node_of(value.block())).all(|around| around != in_loop)
        };
        let users = block.instructions().filter(|user| !user.is(Opcode::LLVMPHI));
        held[in_loop].extend(users.flat_map(Value::operands).filter(is_outside));
    }
    let registers =
        |values: &FxHashSet<Value>| values.iter().map(|&it| plan.registers(it)).sum::<u32>();
    // One more is needed to compute anything.
    let loops = held.iter().map(registers).zip(lengths);
    let tight = loops.filter(|&(held, length)| length < LENGTH_A_SPILL_HIDES_IN * held);
    tight.map(|(held, _)| held).max().unwrap_or(0) + 1
}
